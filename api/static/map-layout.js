// A layered drawing of the calls: callers stand to the left of what they call, and no line passes behind a name.
const COLUMN_GAP = 56;
const GROUP_GAP = 56;
const SWEEPS = 12;

const mean = (numbers) => numbers.reduce((sum, each) => sum + each, 0) / numbers.length;

// `sizes` maps a name to { width, height }, and a call is { source, target }. Gives each name's box, with its
// middle at x and y, and each call's SVG path. A `downward` drawing is made on its side and then turned.
export function layOut(sizes, calls, { downward, rowGap }) {
  const turned = ({ x, y, width, height }) => (downward ? { x: y, y: x, width: height, height: width } : { x, y, width, height });
  const boxes = new Map([...sizes].map(([name, size]) => [name, { ...turned(size), targets: [], sources: [], left: [], right: [] }]));
  for (const { source, target } of calls) {
    boxes.get(source).targets.push(boxes.get(target));
    boxes.get(target).sources.push(boxes.get(source));
  }
  const groups = groupsOf(boxes.values()).map(columnsOf);
  const chains = calls.map(({ source, target }) => chainOf(boxes.get(source), boxes.get(target)));
  pack(groups.map((columns) => arrange(columns, rowGap)));
  const point = (x, y) => (downward ? `${y} ${x}` : `${x} ${y}`);
  return {
    boxes: new Map([...boxes].map(([name, box]) => [name, turned(box)])),
    bounds: turned(boundsOf(groups.flat(2))),
    paths: chains.map((chain) => pathOf(chain, point)),
  };
}

// The sets of boxes that calls join, the largest first.
function groupsOf(boxes) {
  const groups = [];
  for (const box of boxes) {
    if (groups.some((group) => group.has(box))) continue;
    const group = new Set([box]);
    for (const member of group) for (const other of [...member.targets, ...member.sources]) group.add(other);
    groups.push(group);
  }
  return groups.map((group) => [...group]).sort((a, b) => b.length - a.length);
}

function columnsOf(group) {
  // Callers come first in this order, except for the one call that closes each cycle, which then points left.
  const order = [];
  const seen = new Set();
  const visit = (box) => {
    if (seen.has(box)) return;
    seen.add(box);
    box.targets.forEach(visit);
    order.unshift(box);
  };
  group.toSorted((a, b) => a.sources.length - b.sources.length).forEach(visit);
  order.forEach((box, index) => (box.index = index));
  const ranks = (box, side) =>
    [...box.sources, ...box.targets].filter((other) => side * (other.index - box.index) > 0).map((other) => other.rank);
  for (const box of order) box.rank = Math.max(-1, ...ranks(box, -1)) + 1;
  // A box moves right where that shortens more lines than it lengthens.
  for (const box of order.toReversed()) {
    if (ranks(box, 1).length > ranks(box, -1).length) box.rank = Math.min(...ranks(box, 1)) - 1;
  }
  const columns = [];
  for (const box of order) (columns[box.rank] ??= []).push(Object.assign(box, { columns, lanes: [] }));
  return columns;
}

// A call gets a lane in each column that it crosses. Calls to one service share theirs, and so merge into one line.
function chainOf(source, target) {
  const step = Math.sign(target.rank - source.rank);
  const chain = [source];
  for (let rank = source.rank + step; rank !== target.rank; rank += step) {
    if (!target.lanes[rank]) target.columns[rank].push((target.lanes[rank] = { width: 0, height: 0, rank, left: [], right: [] }));
    chain.push(target.lanes[rank]);
  }
  chain.push(target);
  (step > 0 ? chain : chain.toReversed()).reduce((left, right) => {
    if (!left.right.includes(right)) {
      left.right.push(right);
      right.left.push(left);
    }
    return right;
  });
  return chain;
}

// Each sweep moves a column's boxes towards their neighbours, which uncrosses and straightens the lines.
function arrange(columns, rowGap) {
  for (const column of columns) stack(column, rowGap, () => 0);
  for (let sweep = 0; sweep < SWEEPS; sweep++) {
    const sides = sweep >= SWEEPS - 3 ? ["left", "right"] : [sweep % 2 ? "right" : "left"];
    for (const column of sweep % 2 ? columns.toReversed() : columns) {
      stack(column, rowGap, (box) => {
        const near = sides.flatMap((side) => box[side]);
        return mean((near.length ? near : [...box.left, ...box.right]).map((other) => other.y));
      });
    }
  }
  let x = 0;
  for (const column of columns) {
    const width = Math.max(...column.map((box) => box.width));
    for (const box of column) Object.assign(box, { x: x + width / 2, columnWidth: width });
    // A steep line needs more room to be told from the next.
    const rise = Math.max(0, ...column.flatMap((box) => box.right.map((other) => Math.abs(other.y - box.y))));
    x += width + COLUMN_GAP + Math.min(rise / 10, COLUMN_GAP);
  }
  return columns.flat();
}

// Puts each box as near as it can be to the height that it wants. Boxes that would overlap move as one run.
function stack(column, rowGap, heightOf) {
  for (const box of column) box.wanted = heightOf(box);
  const runs = [];
  let offset = 0;
  for (const box of column.sort((a, b) => a.wanted - b.wanted)) {
    box.offset = offset + box.height / 2;
    offset += box.height + rowGap;
    let run = { boxes: [box], shift: box.wanted - box.offset };
    while (runs.at(-1)?.shift > run.shift) {
      const boxes = [...runs.pop().boxes, ...run.boxes];
      run = { boxes, shift: mean(boxes.map((each) => each.wanted - each.offset)) };
    }
    runs.push(run);
  }
  for (const { boxes, shift } of runs) for (const box of boxes) box.y = shift + box.offset;
}

export function boundsOf(boxes) {
  const [[x, width], [y, height]] = [["x", "width"], ["y", "height"]].map(([middle, length]) => {
    const start = Math.min(...boxes.map((box) => box[middle] - box[length] / 2));
    const end = Math.max(...boxes.map((box) => box[middle] + box[length] / 2));
    return [(start + end) / 2, end - start];
  });
  return { x, y, width, height };
}

// Groups fill rows, as words fill lines.
function pack(groups) {
  const bounds = groups.map(boundsOf);
  const area = bounds.reduce((sum, { width, height }) => sum + (width + GROUP_GAP) * (height + GROUP_GAP), 0);
  const rowWidth = Math.max(Math.sqrt(area * 1.5), ...bounds.map(({ width }) => width));
  let [left, top, bottom] = [0, 0, 0];
  bounds.forEach(({ x, y, width, height }, index) => {
    if (left && left + width > rowWidth) [left, top] = [0, bottom];
    for (const box of groups[index]) Object.assign(box, { x: box.x - x + left + width / 2, y: box.y - y + top + height / 2 });
    left += width + GROUP_GAP;
    bottom = Math.max(bottom, top + height + GROUP_GAP);
  });
}

// Straight within a column and curved between two.
function pathOf(chain, point) {
  const step = Math.sign(chain[1].rank - chain[0].rank);
  const edge = (box, side, width) => box.x + (side * step * width) / 2;
  const pieces = chain.slice(1).map((to, index) => {
    const from = chain[index];
    const [start, end] = [edge(from, 1, from.columnWidth), edge(to, -1, to.columnWidth + 16)];
    const middle = (start + end) / 2;
    return `L${point(start, from.y)} C${point(middle, from.y)} ${point(middle, to.y)} ${point(end, to.y)}`;
  });
  const [first, last] = [chain[0], chain.at(-1)];
  return `M${point(edge(first, 1, first.width), first.y)} ${pieces.join(" ")} L${point(edge(last, -1, last.width), last.y)}`;
}
