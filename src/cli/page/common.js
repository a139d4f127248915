// The data, and ways to show it. Text from the model only ever becomes text nodes.

const data = JSON.parse(document.getElementById("data").textContent);
const tasks = data.tasks;
const profiled = data.profile !== null;

const COLOURS = {
  matmul: "#3b82f6", conv: "#8b5cf6", attention: "#ec4899", normalise: "#14b8a6",
  reduce: "#22a652", map: "#f0a020", scatter: "#b4692e",
};
const colourOf = (task) => COLOURS[task.kind] ?? "#7c8798";

function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name === "onclick") element.onclick = value;
    else element.setAttribute(name, value);
  }
  for (const child of children.flat(Infinity)) if (child !== null) element.append(child);
  return element;
}
const html = (tag, attributes, ...children) =>
  fill(document.createElement(tag), attributes, children);
const svg = (tag, attributes, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

/** The attributes of an element that stands for a task: a click chooses it. */
const standsFor = (task, className = "") => ({ class: className, "data-task": task.position });

const sum = (items, valueOf) => items.reduce((total, item) => total + (valueOf(item) ?? 0), 0);
const largest = (items, valueOf) => items.reduce((most, x) => Math.max(most, valueOf(x) ?? 0), 0);

function scaled(value, units) {
  if (value === null || !Number.isFinite(value)) return "?";
  let step = 0;
  for (; value >= 999.5 && step + 1 < units.length; ++step) value /= 1000;
  return `${Number(value.toPrecision(3))} ${units[step]}`;
}
const sizeText = (bytes) => scaled(bytes, ["B", "kB", "MB", "GB", "TB"]);
const flopsText = (flops) => scaled(flops, ["FLOP", "kFLOP", "MFLOP", "GFLOP", "TFLOP"]);
const timeText = (ms) => scaled(ms * 1e6, ["ns", "µs", "ms", "s"]);
const shareText = (share) => `${(100 * share).toFixed(1)}%`;
const rateText = (rate) => (rate > 0 ? rate.toFixed(1) : "–");
const shapeText = (tensor) => tensor.shape.map((extent) => extent ?? "?").join("×") || "scalar";
const shapesText = (tensors) => tensors.map(shapeText).join(", ");
const keepEnd = (text, most) => (text.length > most ? "…" + text.slice(1 - most) : text);
const swatch = (task) => html("span", { class: "swatch", style: `background:${colourOf(task)}` });

/** What makes a task hot: its time, or without a profile its arithmetic. */
const weightOf = (task) => (profiled ? task.timing.ms : task.flops ?? 0);
const totalWeight = sum(tasks, weightOf) || 1;
const weightText = (weight) => (profiled ? timeText(weight) : flopsText(weight));

/** A task's sources are the earlier tasks that wrote what it reads. */
function connectTasks() {
  const writersOfBuffer = new Map();
  const writerOfTensor = new Map();
  tasks.forEach((task, position) => {
    task.position = position;
    task.title = `${task.kind} ${task.algorithm}`.trim();
    task.readers = [];
    task.sources = [...new Set(task.inputs.flatMap((input) =>
      writerOfTensor.get(input.id) ?? input.buffers.flatMap((b) => writersOfBuffer.get(b) ?? [])))];
    for (const output of task.outputs) {
      const earlier = writersOfBuffer.get(output.buffers[0]) ?? [];
      if (task.kind === "scatter") task.sources.push(...earlier);
      writerOfTensor.set(output.id, [task]);
      writersOfBuffer.set(output.buffers[0], [...earlier, task]);
    }
    for (const source of task.sources) source.readers.push(task);
  });
}
connectTasks();

function groupTasks(keyOf) {
  const groups = new Map();
  for (const task of tasks) {
    if (!groups.has(keyOf(task))) groups.set(keyOf(task), []);
    groups.get(keyOf(task)).push(task);
  }
  return [...groups.values()].sort((a, b) => sum(b, weightOf) - sum(a, weightOf));
}
