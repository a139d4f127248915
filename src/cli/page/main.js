// The frame of the page: heading, tabs, search, and the choice of a task.

const VIEWS = { graph: graphView, tasks: tasksView, kernels: kernelsView, memory: memoryView };
const drawn = {};
const view = document.getElementById("view");
const search = document.getElementById("search");
let chosen = null;
let matches = tasks;

const all = (selector, root = document) => [...root.querySelectorAll(selector)];

function drawHeading() {
  document.title = `${data.model} · om2`;
  document.querySelector("h1").textContent = data.model;
  document.querySelector("#title p").textContent =
    `${data.archive} · om2 ${data.producer} · ${data.targets.join(", ")}`;
  const figures = [
    ...(profiled ? [["Run", timeText(data.profile.run_ms)]] : []),
    ["Tasks", String(tasks.length)],
    ["Kernels", String(groupTasks((task) => task.kernel).length)],
    ["Work", flopsText(sum(tasks, (task) => (profiled ? task.timing.flops : task.flops)))],
    ["Weights", sizeText(data.weight_bytes)],
    ["Workspace", sizeText(extentOf(blocksIn("local")))],
  ];
  fill(document.getElementById("figures"), {}, figures.map(([name, value]) =>
    html("div", {}, html("dt", {}, name), html("dd", {}, value))));
  const edges = taskEdges();
  document.getElementById("strip").append(
    svg("svg", { viewBox: "0 0 1000 1", preserveAspectRatio: "none" }, tasks.map((task, i) =>
      svg("rect", {
        ...standsFor(task), x: 1000 * edges[i], width: 1000 * (edges[i + 1] - edges[i]), height: 1,
        style: `fill:${colourOf(task)}`, "fill-opacity": i % 2 === 0 ? 1 : 0.8,
      }, svg("title", {}, `${task.title}: ${task.label}`)))));
  if (profiled) document.querySelector('nav a[href="#tasks"]').textContent = "Hot spots";
}

/** Brings the marks of the choice and the search up to date. */
function mark() {
  const position = String(chosen?.position);
  const matching = new Set(matches);
  for (const element of [...all("[data-task]", view), ...all("#strip [data-task]")]) {
    element.classList.toggle("chosen", element.dataset.task === position);
    element.classList.toggle("unmatched", !matching.has(tasks[element.dataset.task]));
  }
  for (const edge of all(".edge", view)) {
    edge.classList.toggle("chosen", edge.dataset.from === position || edge.dataset.to === position);
  }
}

const revealChosen = () =>
  view.querySelector("[data-task].chosen")?.scrollIntoView({ block: "center", inline: "center" });

function choose(task) {
  chosen = task;
  const details = document.getElementById("details");
  details.replaceChildren();
  fill(details, {}, task === null ? overview() : taskDetails(task));
  mark();
}

function showView() {
  const name = Object.hasOwn(VIEWS, location.hash.slice(1)) ? location.hash.slice(1) : "graph";
  for (const tab of all("nav a")) tab.classList.toggle("current", tab.hash === `#${name}`);
  view.replaceChildren((drawn[name] ??= VIEWS[name]()));
  view.scrollTo(name === "graph" ? (view.scrollWidth - view.clientWidth) / 2 : 0, 0);
  mark();
  revealChosen();
}

function find() {
  const wanted = search.value.toLowerCase();
  matches = tasks.filter((task) =>
    [task.title, ...task.nodes.flatMap((node) => [node.name, node.type]),
      ...[...task.inputs, ...task.outputs].map((tensor) => tensor.name)]
      .some((text) => text.toLowerCase().includes(wanted)));
  document.getElementById("found").textContent = wanted ? `${matches.length} found` : "";
  mark();
}

document.addEventListener("click", ({ target }) => {
  const position = target.closest("[data-task]")?.dataset.task;
  if (position === undefined) return;
  const inSight = view.contains(target);
  choose(tasks[position]);
  if (!inSight) revealChosen();
});
search.addEventListener("input", find);
search.addEventListener("keydown", ({ key }) => {
  if (key !== "Enter" || matches.length === 0) return;
  choose(matches[(matches.indexOf(chosen) + 1) % matches.length]);
  revealChosen();
});
window.addEventListener("hashchange", showView);
drawHeading();
showView();
choose(null);
