// Zooming the plots, which matplotlib has drawn as SVG. Without this script they are pictures.
//
// Drag to zoom in and double-click to zoom out, or press +, -, the arrows and 0. A zoom moves the
// marks to where they belong under the new limits, so lines and texts keep their size.
"use strict";

const MIN_DRAG = 4; // Pixels. Anything shorter is a click.
const MAX_ZOOM = 500; // The marks' coordinates have too few digits for more.
const POINT = /(-?[\d.]+) (-?[\d.]+)/g;

function interpolate(value, [from0, from1], [to0, to1]) {
  return to0 + ((value - from0) / (from1 - from0)) * (to1 - to0);
}

function roundTicks([low, high], most) {
  const least = (high - low) / most;
  const power = 10 ** Math.floor(Math.log10(least));
  const step = power * [1, 2, 5, 10].find((factor) => factor * power >= least);
  const first = Math.ceil(low / step);
  const count = Math.floor(high / step) - first + 1;
  return Array.from({ length: count }, (_, i) => Number(((first + i) * step).toPrecision(12)));
}

function append(parent, tag, attributes) {
  const element = document.createElementNS(parent.namespaceURI, tag);
  Object.entries(attributes).forEach(([name, value]) => element.setAttribute(name, value));
  return parent.appendChild(element);
}

class Plot {
  constructor(svg) {
    this.svg = svg;
    Object.assign(this, JSON.parse(svg.dataset.axes)); // kind, x and y
    this.limits = { x: this.x.values, y: this.y.values };
    this.zoomsY = this.kind !== "bars";
    this.linked = [this];
    const isData = (mark) => !mark.closest("defs, .axis") && !mark.matches(".name");
    this.marks = [...svg.querySelectorAll("path, use, text")].filter(isData).map((mark) => ({
      mark,
      path: mark.getAttribute("d"),
      x: Number(mark.getAttribute("x")),
      y: Number(mark.getAttribute("y")),
    }));
    this.ticks = svg.insertBefore(append(svg, "g", { class: "new-ticks" }), svg.firstChild);
    svg.addEventListener("pointerdown", (event) => this.drag(event));
    svg.addEventListener("dblclick", () => this.zoom(null, null));
    svg.addEventListener("keydown", (event) => this.press(event));
  }

  // The pointer's place in the SVG's pixels, within the axes.
  pointer(event) {
    const point = new DOMPoint(event.clientX, event.clientY);
    const { x, y } = point.matrixTransform(this.svg.getScreenCTM().inverse());
    const within = (value, ends) => Math.min(Math.max(value, Math.min(...ends)), Math.max(...ends));
    return { x: within(x, this.x.pixels), y: within(y, this.y.pixels) };
  }

  drag(down) {
    if (down.button !== 0) return;
    const start = this.pointer(down);
    const selection = append(this.svg, "rect", { class: "selection" });
    const ends = (event, axis) =>
      axis === "y" && this.kind !== "scatter"
        ? [...this.y.pixels].reverse()
        : [start[axis], this.pointer(event)[axis]].sort((a, b) => a - b);
    const dragging = new AbortController();
    const on = (type, act) => window.addEventListener(type, act, { signal: dragging.signal });
    const stop = () => (dragging.abort(), selection.remove());
    on("pointermove", (event) => {
      const [[x, right], [y, bottom]] = [ends(event, "x"), ends(event, "y")];
      const box = { x, y, width: right - x, height: bottom - y };
      Object.entries(box).forEach(([name, value]) => selection.setAttribute(name, value));
    });
    on("pointercancel", stop);
    on("pointerup", (event) => {
      stop();
      const [x, y] = [ends(event, "x"), ends(event, "y").reverse()];
      if (x[1] - x[0] < MIN_DRAG || y[0] - y[1] < MIN_DRAG) return;
      const values = (pixels, axis) =>
        pixels.map((pixel) => interpolate(pixel, this[axis].pixels, this.limits[axis]));
      this.zoom(values(x, "x"), this.kind === "scatter" ? values(y, "y") : null);
    });
  }

  press(event) {
    // The new limits, as shares of the present ones.
    const shares = {
      "+": [0.25, 0.75],
      "-": [-0.5, 1.5],
      ArrowLeft: [-0.25, 0.75],
      ArrowRight: [0.25, 1.25],
    }[event.key];
    if (event.ctrlKey || event.metaKey || !(shares || event.key === "0")) return;
    event.preventDefault();
    const moved = (axis) => shares.map((share) => interpolate(share, [0, 1], this.limits[axis]));
    if (!shares) this.zoom(null, null);
    else this.zoom(moved("x"), this.kind === "scatter" ? moved("y") : null);
  }

  // With no x, all is shown again. With no y, a time line fits the lines that are in sight.
  zoom(x, y) {
    if (x && (this.x.values[1] - this.x.values[0]) / (x[1] - x[0]) > MAX_ZOOM) return;
    for (const plot of this.linked) {
      const fitted = x && plot.kind === "time-line" ? plot.rangeOfLines(x) : null;
      plot.limits = { x: x ?? plot.x.values, y: y ?? fitted ?? plot.y.values };
      plot.moveMarks();
      plot.drawTicks(Boolean(x));
    }
  }

  rangeOfLines([start, end]) {
    const values = [];
    for (const { path } of this.marks.filter(({ mark }) => mark.matches(".solid, .dashed"))) {
      const points = [...path.matchAll(POINT)].map(([, x, y]) => ({
        time: interpolate(Number(x), this.x.pixels, this.x.values),
        value: interpolate(Number(y), this.y.pixels, this.y.values),
      }));
      const reachesInto = (_, i) =>
        (points[i + 1] ?? points[i]).time >= start && (points[i - 1] ?? points[i]).time <= end;
      values.push(...points.filter(reachesInto).map((point) => point.value));
    }
    const [low, high] = [Math.min(...values), Math.max(...values)];
    return high > low ? [low - 0.06 * (high - low), high + 0.2 * (high - low)] : null;
  }

  moveMarks() {
    const moved = (axis, pixel) => {
      const value = interpolate(Number(pixel), this[axis].pixels, this[axis].values);
      return interpolate(value, this.limits[axis], this[axis].pixels).toFixed(2);
    };
    for (const { mark, path, x, y } of this.marks) {
      const keepsY = mark.matches("text, .alert"); // These are placed along the axes' height.
      const newY = (pixel) => (keepsY ? pixel : moved("y", pixel));
      if (path) {
        mark.setAttribute("d", path.replace(POINT, (_, px, py) => `${moved("x", px)} ${newY(py)}`));
        continue;
      }
      const newX = Number(moved("x", x));
      mark.setAttribute("x", newX);
      mark.setAttribute("y", newY(y));
      const isOutside = newX < this.x.pixels[0] - 1 || newX > this.x.pixels[1] + 1;
      mark.style.visibility = isOutside ? "hidden" : "";
    }
  }

  drawTicks(isZoomed) {
    for (const tick of this.svg.querySelectorAll(".xtick, .ytick")) {
      tick.style.display = isZoomed ? "none" : "";
    }
    this.ticks.replaceChildren();
    if (!isZoomed) return;
    const [[left, right], [bottom, top]] = [this.x.pixels, this.y.pixels];
    for (const value of roundTicks(this.limits.x, (right - left) / 70)) {
      const x = interpolate(value, this.limits.x, this.x.pixels);
      append(this.ticks, "line", { x1: x, x2: x, y1: bottom, y2: top });
      append(this.ticks, "text", { x, y: bottom + 13, "text-anchor": "middle" }).textContent = value;
    }
    for (const value of this.zoomsY ? roundTicks(this.limits.y, (bottom - top) / 22) : []) {
      const y = interpolate(value, this.limits.y, this.y.pixels);
      append(this.ticks, "line", { x1: left, x2: right, y1: y, y2: y });
      append(this.ticks, "text", { x: left - 5, y: y + 4, "text-anchor": "end" }).textContent = value;
    }
  }
}

// The channels of one log zoom together.
const plots = [...document.querySelectorAll("svg[data-axes]")].map((svg) => new Plot(svg));
for (const plot of plots) {
  const log = plot.svg.closest(".log");
  if (log) plot.linked = plots.filter((other) => log.contains(other.svg));
}
