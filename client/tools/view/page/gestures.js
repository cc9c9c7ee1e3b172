// What the pointer does in a pane: it points, picks, and zooms by a drag or by the wheel.
import { atShare, shareOf } from "./axes.js";

const DRAG_PIXELS = 6;
const ZOOM_PER_WHEEL_PIXEL = 0.002;
const WHEEL_LINE_PIXELS = 30;

// `actions` has point(place or null), pick(place), zoom(ranges or null) and redraw(). A place has
// `x` and `y`, and so have ranges; a drag along one axis leaves the other out.
export function listen(pane, actions) {
  const on = (type, handler) =>
    pane.canvas.addEventListener(type, (event) => pane.x && handler(event), { passive: false });
  let press = null;

  function dragged(event) {
    const [here, ranges] = [pane.locate(event), {}];
    const sorted = (axis) => [press.place[axis], here[axis]].sort((a, b) => a - b);
    if (Math.abs(event.clientX - press.clientX) > DRAG_PIXELS) ranges.x = sorted("x");
    if (Math.abs(event.clientY - press.clientY) > DRAG_PIXELS) ranges.y = sorted("y");
    return ranges.x || ranges.y ? ranges : null;
  }

  function select(ranges) {
    const { x = [pane.x.from, pane.x.to], y = [pane.y.from, pane.y.to] } = ranges ?? {};
    pane.selection = ranges && [0, 1].map((end) => ({ x: x[end], y: y[end] }));
    actions.redraw();
  }

  function release() {
    press = null;
    select(null);
  }

  on("pointerdown", (event) => {
    if (event.button !== 0) return;
    press = { place: pane.locate(event), clientX: event.clientX, clientY: event.clientY };
    pane.canvas.setPointerCapture(event.pointerId);
  });
  on("pointermove", (event) =>
    press ? select(dragged(event)) : actions.point(pane.locate(event)),
  );
  on("pointerup", (event) => {
    if (!press) return;
    const ranges = dragged(event);
    if (ranges) actions.zoom(ranges);
    else actions.pick(pane.locate(event));
    release();
  });
  on("pointercancel", release);
  // A finger leaves at every tap, and its read-out should stay.
  on("pointerleave", (event) => event.pointerType === "touch" || actions.point(null));
  on("dblclick", () => actions.zoom(null));
  on("wheel", (event) => {
    const factor = Math.exp(
      event.deltaY * (event.deltaMode ? WHEEL_LINE_PIXELS : 1) * ZOOM_PER_WHEEL_PIXEL,
    );
    const here = pane.locate(event);
    const about = (axis) => {
      const share = shareOf(pane[axis], here[axis]);
      return [0, 1].map((end) => atShare(pane[axis], share + (end - share) * factor));
    };
    event.preventDefault();
    actions.zoom({ x: about("x"), y: about("y") }, factor > 1);
  });
}
