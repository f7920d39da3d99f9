// Draws the views in #contents with plotly. Users' text goes into the document only as text.
"use strict";

const FRAME_MILLISECONDS = 50;
// While a tour plays it draws no more points than this; when it rests, all of them.
const MOST_MOVING = 10000;
const TITLE_PAD = 48;
const ARRAYS = { f4: Float32Array, f8: Float64Array, i4: Int32Array };

const byId = (id) => document.getElementById(id);
const plot = byId("plot");
const tooltip = byId("tooltip");
const { views, opening, rows, tour } = JSON.parse(byId("contents").textContent, unpacked);
const state = { view: views[opening], hidden: new Set(), frame: tour?.opening, playing: false };

function unpacked(_, value) {
  const Type = value?.bdata !== undefined && !value.shape && ARRAYS[value.dtype];
  if (!Type) return value;
  const text = atob(value.bdata);
  const bytes = new Uint8Array(text.length);
  for (let i = 0; i < text.length; i++) bytes[i] = text.charCodeAt(i);
  return new Type(bytes.buffer);
}

function element(tag, text, className = "") {
  return Object.assign(document.createElement(tag), { textContent: text, className });
}

// Placing the rows

const matrix = () => (tour ? tour.frames[state.frame] : state.view.placement).matrix;
const stride = () => (state.playing ? Math.ceil(rows.names.length / MOST_MOVING) : 1);

/** One coordinate of every `step`th row from `start` up to `end`. */
function along(weights, start, end, step = 1) {
  const { shares, low, span } = rows;
  const width = weights.length;
  const slopes = weights.map((weight, k) => weight * span[k]);
  const origin = weights.reduce((sum, weight, k) => sum + weight * low[k], 0);
  const values = new Float64Array(Math.ceil((end - start) / step));
  for (let i = 0, row = start; row < end; i++, row += step) {
    let value = origin;
    for (let k = 0; k < width; k++) value += slopes[k] * shares[row * width + k];
    values[i] = value;
  }
  return values;
}

const placed = new Map();

/** The same arrays come back until the rows move, so that plotly need not read them again. */
function pointsOf(kind) {
  const known = placed.get(kind);
  if (known?.matrix === matrix() && known.step === stride()) return known.points;
  const [start, end] = rows.starts.subarray(kind);
  const { moved, gains } = state.view.placement;
  const points = {};
  matrix().forEach((weights, axis) => {
    const values = (points["xyz"[axis]] = along(weights, start, end, stride()));
    moved.forEach((row, i) => {
      if (row >= start && row < end) values[row - start] *= gains[i];
    });
  });
  placed.set(kind, { matrix: matrix(), step: stride(), points });
  return points;
}

// Drawing

const config = {
  responsive: true,
  displaylogo: false,
  scrollZoom: true,
  doubleClick: "reset",
  showTips: false,
  toImageButtonOptions: { filename: "figure", scale: 3 },
  // Plotly's own choice includes a button that uploads the figure.
  modeBarButtons: state.view.layout.scene
    ? [["tableRotation", "orbitRotation", "pan3d", "resetCameraLastSave3d", "toImage"]]
    : [["pan2d", "zoom2d", "resetScale2d", "toImage"]],
};

function current(trace) {
  const shown = { ...trace };
  if (trace.meta?.kind !== undefined) Object.assign(shown, pointsOf(trace.meta.kind));
  if (trace.meta?.dial !== undefined) {
    Object.assign(shown, tour.frames[state.frame].dial[trace.meta.dial]);
  }
  if (state.hidden.has(trace.legendgroup)) shown.visible = trace.showlegend && "legendonly";
  return shown;
}

/** Plotly's own `uirevision` loses the zoom of axes with equal units. */
function keepZoom(layout) {
  const shown = structuredClone(plot.layout);
  layout.dragmode = shown.dragmode;
  if (layout.scene) {
    const { camera, aspectratio, dragmode } = shown.scene;
    Object.assign(layout.scene, { camera, aspectratio, dragmode });
  } else {
    for (const axis of ["xaxis", "yaxis"]) layout[axis].range = shown[axis].range;
  }
}

/** A view is opened `afresh`, so that resetting the zoom leads back to its own limits. */
async function draw(afresh = false) {
  const { traces, caption } = state.view;
  const layout = structuredClone(state.view.layout);
  if (!afresh) keepZoom(layout);
  for (const owner of [layout, layout.scene]) {
    if (owner?.annotations) {
      owner.annotations = owner.annotations.filter((note) => !state.hidden.has(note.name));
    }
  }
  byId("caption").replaceChildren(...caption.map((text) => element("p", text)));
  if (tour) {
    byId("frame").value = state.frame;
    byId("status").textContent = tour.frames[state.frame].title;
    byId("play").textContent = state.playing ? "Pause" : "Play";
  }
  tooltip.hidden = true;
  await Plotly[afresh ? "newPlot" : "react"](plot, traces.map(current), layout, config);
  if (afresh) {
    offerTooltips();
    offerGroups();
  }
  mendScene(plot._fullLayout.scene?._scene);
}

/** What plotly has no settings for. */
function mendScene(scene) {
  if (!scene?.glplot) return;
  // An axis' title would lie on its longer numbers.
  scene.axesOptions.labelPad.fill(TITLE_PAD);
  scene.glplot.axes.update(scene.axesOptions);
  // An ellipsoid's skin and wires would take the pointer from the points within.
  for (const trace of Object.values(scene.traces)) {
    if (trace.data?.hoverinfo !== "skip") continue;
    for (const part of [trace.mesh, trace.linePlot, trace.scatterPlot]) {
      if (part) part.drawPick = () => {};
    }
  }
  scene.glplot.update();
}

// Tooltips

function predicted(line, row, place) {
  const scores = line.levels.map((level, i) =>
    place.reduce((sum, x, k) => sum + x * line.slopes[i * place.length + k], level),
  );
  if (line.labels) return line.labels[scores.indexOf(Math.max(...scores))];
  const { offsets, levels, totals } = rows.terms;
  const value = scores[0] + line.offset * (offsets?.[row] ?? 0);
  if (state.view.readings.exponential) return written(Math.exp(value + (levels?.[row] ?? 0)));
  if (totals) return written(value * totals[row]);
  return written(value, spreadOf(line));
}

/** About how far a reading varies over the rows. */
function spreadOf(line) {
  const slope = (k) => matrix().reduce((sum, weights, i) => sum + line.slopes[i] * weights[k], 0);
  return Math.hypot(...rows.span.map((span, k) => span * slope(k)));
}

/** Four digits, or more where the values' `spread` is small beside their size. */
function written(value, spread = 0) {
  if (Math.abs(value) < 1e-6 * spread) return "0";
  const extra = spread ? Math.floor(Math.log10(Math.abs(value) / spread)) : 0;
  return String(Number(value.toPrecision(4 + Math.min(Math.max(extra, 0), 11))));
}

function describe(kind, row) {
  const { group, color } = rows.kinds[kind];
  const { heading, lines = [] } = state.view.readings;
  const name = typeof rows.names[row] === "number" ? `Row ${rows.names[row]}` : rows.names[row];
  tooltip.replaceChildren(element("div", name, "name"), element("div", group, "group"));
  tooltip.style.setProperty("--group", color);
  if (!lines.length || Object.values(rows.terms).some((term) => isNaN(term[row]))) return;
  const place = matrix().map((weights) => along(weights, row, row + 1)[0]);
  const list = element("dl", "", lines.length > 16 ? "long" : "");
  for (const line of lines) {
    list.append(element("dt", line.name), element("dd", predicted(line, row, place)));
  }
  tooltip.append(element("div", heading, "heading"), list);
}

const pointer = { x: 0, y: 0 };

function follow() {
  if (tooltip.hidden) return;
  const { offsetWidth: width, offsetHeight: height } = tooltip;
  const left = pointer.x + 16 + width < innerWidth ? pointer.x + 16 : pointer.x - 16 - width;
  tooltip.style.left = `${Math.max(left, 0)}px`;
  tooltip.style.top = `${Math.max(Math.min(pointer.y + 12, innerHeight - height - 4), 0)}px`;
}

function trackPointer() {
  const track = (event) => {
    Object.assign(pointer, { x: event.clientX, y: event.clientY });
    follow();
  };
  for (const type of ["pointermove", "pointerdown"]) addEventListener(type, track, true);
  plot.addEventListener("pointerleave", () => (tooltip.hidden = true));
}

function offerTooltips() {
  plot.on("plotly_hover", ({ points: [point] }) => {
    const kind = point.data.meta?.kind;
    tooltip.hidden = kind === undefined;
    if (tooltip.hidden) return;
    describe(kind, rows.starts[kind] + point.pointNumber * stride());
    follow();
  });
  plot.on("plotly_unhover", () => (tooltip.hidden = true));
}

// Controls

function offerGroups() {
  const toggle = (group) => state.hidden.delete(group) || state.hidden.add(group);
  const isolate = (group) => {
    const others = new Set(state.view.traces.map((trace) => trace.legendgroup));
    for (const own of [group, null, undefined]) others.delete(own);
    const isAlone = [...others].every((other) => state.hidden.has(other));
    state.hidden = isAlone ? new Set() : others;
  };
  plot.on("plotly_legendclick", ({ data, curveNumber, event }) => {
    const group = data[curveNumber].legendgroup;
    if (!group) return false;
    toggle(group);
    // The browser counts the clicks. Plotly's own clock would run out during a slow redraw.
    if (event.detail === 2) isolate(group);
    draw();
    return false;
  });
  plot.on("plotly_legenddoubleclick", () => false);
}

function offerAxes() {
  const select = byId("axes");
  select.append(...views.map((view, i) => new Option(view.name, i, false, i === opening)));
  select.addEventListener("change", () => {
    state.view = views[select.value];
    draw(true);
  });
}

function offerPlayer() {
  const last = tour.frames.length - 1;
  let timer;
  const advance = async () => {
    const due = performance.now() + FRAME_MILLISECONDS;
    state.frame = (state.frame + 1) % (last + 1);
    state.playing = state.frame < last;
    await draw();
    clearTimeout(timer);
    if (state.playing) timer = setTimeout(advance, due - performance.now());
  };
  const restAt = (frame) => {
    clearTimeout(timer);
    Object.assign(state, { frame, playing: false });
    draw();
  };
  byId("frame").max = last;
  byId("frame").addEventListener("input", (event) => restAt(event.target.valueAsNumber));
  byId("play").addEventListener("click", () => (state.playing ? restAt(state.frame) : advance()));
}

byId("choice").hidden = views.length < 2;
byId("player").hidden = !tour;
offerAxes();
if (tour) offerPlayer();
trackPointer();
draw(true).then(() => {
  // A longer caption leaves the plot less room.
  new ResizeObserver(() => plot.offsetHeight && Plotly.Plots.resize(plot)).observe(plot);
  document.body.dataset.ready = "";
});
