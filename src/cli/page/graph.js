// The fused graph, in layers from top to bottom.

const BOX = { width: 236, height: 52, across: 260, down: 78, margin: 110 };

/** The tasks and the model's inputs and outputs, each after its sources. */
function graphBoxes() {
  const boxes = [];
  const ofTask = [];
  const ports = new Map();
  const add = (box) => {
    boxes.push(Object.assign(box, { readers: [] }));
    for (const source of box.sources) source.readers.push(box);
    return box;
  };
  for (const task of tasks) {
    const sources = new Set(task.sources.map((source) => ofTask[source.position]));
    for (const input of task.inputs.filter((tensor) => tensor.input !== null)) {
      const name = input.input;
      if (!ports.has(name)) ports.set(name, add({ port: name, sources: [] }));
      sources.add(ports.get(name));
    }
    const box = (ofTask[task.position] = add({ task, sources: [...sources] }));
    for (const output of task.outputs.filter((tensor) => tensor.output !== null)) {
      add({ port: output.output, sources: [box] });
    }
  }
  return boxes;
}

function layOut(boxes) {
  for (const box of boxes) box.layer = largest(box.sources, (source) => source.layer + 1);
  // What is ready early moves down to its first reader, which keeps edges short and layers narrow.
  for (const box of [...boxes].reverse()) {
    const readers = box.readers.filter((reader) => reader.task);
    if (readers.length > 0) box.layer = Math.min(...readers.map((reader) => reader.layer)) - 1;
  }
  const layers = [];
  for (const box of boxes) {
    if (!box.task && box.sources.length > 0) box.layer = box.sources[0].layer + 1;
    (layers[box.layer] ??= []).push(box);
  }
  layers.forEach((layer) => {
    for (const box of layer) box.x = sum(box.sources, (s) => s.x) / (box.sources.length || 1);
    layer.sort((a, b) => a.x - b.x);
    layer.forEach((box, i) => {
      box.x = (i - (layer.length - 1) / 2) * BOX.across;
      box.y = 24 + box.layer * BOX.down;
    });
  });
}

const heightOf = (box) => (box.task ? BOX.height : 28);

/** An edge that skips layers goes round the boxes between. */
function edgeBetween(from, to, lanes) {
  const [top, bottom] = [from.y + heightOf(from), to.y];
  const skipped = to.layer - from.layer - 1;
  const bend = (x0, y0, x1, y1) => `C${x0},${(y0 + y1) / 2} ${x1},${(y0 + y1) / 2} ${x1},${y1}`;
  let path = `M${from.x},${top}`;
  if (skipped === 0) {
    path += bend(from.x, top, to.x, bottom);
  } else {
    const side = skipped > 12 || from.x + to.x < 0 ? -1 : 1;
    const reach = largest(lanes.slice(from.layer + 1, to.layer), (lane) => lane);
    const x = side * (reach + 12 + 4 * Math.min(skipped, 20));
    const gap = BOX.down - BOX.height;
    const [out, back] = [from.y + BOX.down - gap / 2, bottom - gap / 2];
    const turn = side * 12;
    path += `Q${from.x},${out} ${from.x + turn},${out}H${x - turn}Q${x},${out} ${x},${out + 12}` +
      `V${back - 12}Q${x},${back} ${x - turn},${back}` +
      `H${to.x + turn}Q${to.x},${back} ${to.x},${bottom}`;
  }
  return svg("path", {
    class: skipped > 12 ? "edge far" : "edge", d: path,
    "data-from": from.task?.position ?? "", "data-to": to.task?.position ?? "",
  });
}

function drawBox(box, hottest) {
  const { width } = BOX;
  const place = { transform: `translate(${box.x - width / 2},${box.y})` };
  const frame = { width, height: heightOf(box), rx: box.task ? 6 : 14 };
  if (!box.task) {
    return svg("g", { class: "port", ...place }, svg("title", {}, box.port),
      svg("rect", { class: "frame", ...frame }),
      svg("text", { x: width / 2, y: 18, "text-anchor": "middle" }, keepEnd(box.port, 30)));
  }
  const { task } = box;
  const heat = profiled ? (0.45 * weightOf(task)) / hottest : 0;
  return svg("g", { ...standsFor(task, "box"), ...place }, svg("title", {}, task.label),
    svg("rect", { class: "frame", ...frame }),
    svg("rect", { class: "heat", ...frame, opacity: heat }),
    svg("rect", { x: 5, y: 7, width: 4, height: BOX.height - 14, rx: 2, fill: colourOf(task) }),
    svg("text", { class: "kind", x: 16, y: 16 },
      keepEnd(task.title + (task.in_loop ? " ↻" : ""), 22)),
    svg("text", { class: "faint", x: width - 8, y: 16, "text-anchor": "end" },
      profiled ? timeText(task.timing.ms) : `#${task.task}`),
    svg("text", { class: "faint", x: 16, y: 31 }, keepEnd(task.label, 34)),
    svg("text", { class: "faint", x: 16, y: 45 }, keepEnd(shapesText(task.outputs), 34)));
}

function graphView() {
  const boxes = graphBoxes();
  layOut(boxes);
  const lanes = [];  // By layer: how far its boxes reach from the middle.
  for (const { layer, x } of boxes) lanes[layer] = Math.max(lanes[layer] ?? 0, x + BOX.width / 2);
  const half = largest(lanes, (lane) => lane) + BOX.margin;
  const height = largest(boxes, (box) => box.y) + BOX.down;
  const hottest = largest(tasks, weightOf) || 1;
  const viewBox = `${-half} 0 ${2 * half} ${height}`;
  return svg("svg", { class: "graph", width: 2 * half, height, viewBox },
    boxes.map((box) => box.sources.map((source) => edgeBetween(source, box, lanes))),
    boxes.map((box) => drawBox(box, hottest)));
}
