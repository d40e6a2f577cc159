// Panning and zooming with a mouse, fingers or keys.
const [SMALLEST, LARGEST] = [0.1, 2.5];
const MARGIN = 14;
// The foot of the frame holds its buttons.
const FOOT = 44;
const DRAG_PIXELS = 5;
const PAN_KEYS = { ArrowLeft: [80, 0], ArrowRight: [-80, 0], ArrowUp: [0, 80], ArrowDown: [0, -80] };
const ZOOM_KEYS = { "+": 1.3, "=": 1.3, "-": 1 / 1.3 };

const clamp = (value, low, high) => Math.min(Math.max(value, low), high);

// Moves `sheet` within `frame`. A box is { x, y, width, height } on the sheet, with its middle at x and y.
export function cameraOf(frame, sheet) {
  let [x, y, scale] = [0, 0, 1];
  const room = () => [frame.clientWidth - 2 * MARGIN, frame.clientHeight - MARGIN - FOOT];

  function pan(right, down) {
    x += right;
    y += down;
    sheet.style.transform = `translate(${x}px, ${y}px) scale(${scale})`;
  }

  function zoom(factor, around) {
    const { left, top, width, height } = frame.getBoundingClientRect();
    const [atX, atY] = around ? [around.clientX - left, around.clientY - top] : [width / 2, height / 2];
    const change = clamp(scale * factor, SMALLEST, LARGEST) / scale;
    scale *= change;
    pan((atX - x) * (1 - change), (atY - y) * (1 - change));
  }

  const scaleFor = ({ width, height }) => Math.min(room()[0] / width, room()[1] / height, 1);

  // What does not fit at the `least` scale is cut off around `focus`.
  function show(bounds, least = SMALLEST, focus = bounds) {
    scale = Math.max(scaleFor(bounds), least);
    const shift = (space, middle, length, wanted) => {
      const play = Math.max(length - space / scale, 0) / 2;
      return MARGIN + space / 2 - clamp(wanted, middle - play, middle + play) * scale;
    };
    x = shift(room()[0], bounds.x, bounds.width, focus.x);
    y = shift(room()[1], bounds.y, bounds.height, focus.y);
    pan(0, 0);
  }

  const pointers = new Map();
  let isDragging = false;
  frame.onpointerdown = (event) => {
    if (event.isPrimary) pointers.clear();
    isDragging = pointers.size > 0;
    if (event.button === 0) pointers.set(event.pointerId, event);
  };
  frame.onpointermove = (event) => {
    const last = pointers.get(event.pointerId);
    const distance = (a, b) => Math.hypot(a.clientX - b.clientX, a.clientY - b.clientY);
    if (!last || !event.buttons || (!isDragging && distance(last, event) < DRAG_PIXELS)) return;
    isDragging = true;
    // Only now, since a captured pointer clicks no service.
    frame.setPointerCapture(event.pointerId);
    pointers.set(event.pointerId, event);
    const other = [...pointers.values()].find((each) => each !== event);
    const middle = other && { clientX: (other.clientX + event.clientX) / 2, clientY: (other.clientY + event.clientY) / 2 };
    pan((event.clientX - last.clientX) / pointers.size, (event.clientY - last.clientY) / pointers.size);
    if (other) zoom(distance(other, event) / distance(other, last) || 1, middle);
  };
  frame.onpointerup = frame.onpointercancel = (event) => pointers.delete(event.pointerId);
  frame.onwheel = (event) => {
    event.preventDefault();
    // A touchpad's pinch arrives as small steps with Ctrl.
    zoom(Math.exp(-clamp(event.deltaY * (event.ctrlKey ? 5 : 1), -120, 120) / 500), event);
  };
  frame.onkeydown = (event) => {
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    if (event.key in PAN_KEYS) pan(...PAN_KEYS[event.key]);
    else if (event.key in ZOOM_KEYS) zoom(ZOOM_KEYS[event.key]);
    else return;
    event.preventDefault();
  };
  // The Tab key may reach a service that is out of sight.
  sheet.addEventListener("focusin", ({ target }) => {
    if (!target.matches(":focus-visible")) return;
    const [inner, outer] = [target, frame].map((node) => node.getBoundingClientRect());
    pan(
      clamp(0, outer.left + MARGIN - inner.left, outer.right - MARGIN - inner.right),
      clamp(0, outer.top + MARGIN - inner.top, outer.bottom - FOOT - inner.bottom),
    );
  });
  return { show, zoom, scaleFor };
}
