// The cells into which the server has cut a picture's bins. extremes.h says how.

const startOf = ({ starts, first, end, each }, cell) =>
  starts?.[cell] ?? Math.min(first + cell * each, end);

// Its first bin, and the one after its last.
export function binsOf(cut, cell) {
  const first = startOf(cut, cell);
  return [first, Math.max(startOf(cut, cell + 1), first + 1)];
}

// On a logarithmic axis a bin may be many cells wide. The last of those stands for it.
export const isRepeat = (cut, cell) => startOf(cut, cell) === startOf(cut, cell + 1);

const nameOf = ({ first, end, each, cells, starts }) =>
  `${first} ${end} ${each} ${cells} ${!starts}`;

// Moves a trace from one cut to another, by maximum. What it lacks is -Infinity.
export function recut(values, from, to) {
  if (nameOf(from) === nameOf(to)) return values;
  let least = 0;
  return Float32Array.from({ length: to.cells }, (_, cell) => {
    const [first, end] = binsOf(to, cell);
    let highest = -Infinity;
    while (least < from.cells && binsOf(from, least)[1] <= first) least++;
    for (let i = least; i < from.cells && startOf(from, i) < end; i++)
      highest = Math.max(highest, values[i]);
    return highest;
  });
}
