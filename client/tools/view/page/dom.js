// Finds and makes elements. Text only ever becomes a text node, so names stay text.

export const $ = (id) => document.getElementById(id);

export function make(tag, properties = {}, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

// Leaves equal text alone, which keeps a selection in it and spares the layout.
export function write(element, text) {
  if (element.textContent !== text) element.textContent = text;
}

// What the user is typing in, or dragging, is not overwritten.
export function offer(input, value) {
  if (document.activeElement !== input && input.value !== String(value)) input.value = value;
}

// `choices` are pairs of a value and its text. What is chosen stays, if it can.
export function offerChoices(select, choices) {
  const [chosen, options] = [select.selectedOptions[0]?.value, [...select.options]];
  if (String(choices) === String(options.map(({ value, text }) => [value, text]))) return;
  select.replaceChildren(
    ...choices.map(([value, text]) => make("option", { value, selected: value === chosen }, text)),
  );
}

export const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));
