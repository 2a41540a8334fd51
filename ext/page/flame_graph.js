// Draws the data that flame_data.c writes. Names reach the document only as text nodes.
/* exported FlameGraph, html, namesOf, svg */
"use strict";

const ROW_HEIGHT = 18;
const HEADER_HEIGHT = 84;
const NARROWEST = 0.0004; // of the width; narrower frames appear on zooming in
const MOST_INVERTED_ROWS = 200;
const MERGED = 1; // the function that stands for callees that were left out
const KINDS = ["user", "kernel", "jit", "inlined", "interpreted", "runtime"];

function element(namespace, tag, attributes, children) {
  const made = document.createElementNS(namespace, tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  for (const child of children) made.append(child);
  return made;
}

function html(tag, attributes = {}, ...children) {
  return element("http://www.w3.org/1999/xhtml", tag, attributes, children.flat());
}

function svg(tag, attributes = {}, ...children) {
  return element("http://www.w3.org/2000/svg", tag, attributes, children);
}

function shadeOf(name) {
  let hash = 0;
  for (const character of name) hash = (hash * 31 + character.codePointAt(0)) % 1000003;
  return hash % 100;
}

// A function's short and full names.
function namesOf(entry) {
  return Array.isArray(entry) ? entry : [entry, entry];
}

function readFunctions(data) {
  return data.functions.map((entry, index) => {
    const [label, name] = namesOf(entry);
    return {index, label, name, kind: index === MERGED ? "merged" : KINDS[data.kinds[index]], shade: shadeOf(name)};
  });
}

// All frames, depth first. `self` and `total` hold the weight and the baseline.
function readFrames(data, functions) {
  const frames = [];
  const path = [];
  for (let at = 0; at < data.frames.length; at += 2 + data.weights) {
    const [depth, index, weight, baseline = 0] = data.frames.slice(at, at + 2 + data.weights);
    const self = [weight, baseline];
    const frame = {function: functions[index], parent: path[depth - 1], depth, self, total: [...self], children: []};
    if (frame.parent) frame.parent.children.push(frame);
    path[depth] = frame;
    frames.push(frame);
  }
  for (const frame of frames.slice(1).reverse()) addWeights(frame.parent.total, frame.total);
  return frames;
}

function addWeights(sum, weights) {
  sum[0] += weights[0];
  sum[1] += weights[1];
}

// In the inverted tree a frame's children are its callers. The whole tree could be far larger than the data, so each
// frame keeps the `stacks` that pass through it, and works out its children when they are first drawn.
function invertedRoot(frames) {
  const stacks = frames.filter(frame => frame.self[0] || frame.self[1]).map(frame => ({next: frame, leaf: frame}));
  return {function: frames[0].function, depth: 0, self: [0, 0], total: frames[0].total, stacks};
}

function childrenOf(frame) {
  if (frame.children) return frame.children;
  const callers = new Map();
  for (const {next, leaf} of frame.stacks) {
    if (!next.parent) continue;
    if (!callers.has(next.function)) {
      callers.set(next.function,
        {function: next.function, parent: frame, depth: frame.depth + 1, self: [0, 0], total: [0, 0], stacks: []});
    }
    const caller = callers.get(next.function);
    addWeights(caller.total, leaf.self);
    caller.stacks.push({next: next.parent, leaf});
  }
  frame.stacks = null;
  frame.children = [...callers.values()].sort((a, b) => b.total[0] - a.total[0]);
  return frame.children;
}

// Text matches as it stands, in any case, and also as a regular expression if it is one.
function matcherFor(text) {
  const lower = text.toLowerCase();
  try {
    const pattern = new RegExp(text, "i");
    return name => name.toLowerCase().includes(lower) || pattern.test(name);
  } catch (notAPattern) {
    return name => name.toLowerCase().includes(lower);
  }
}

function percent(part, whole) {
  return `${(whole ? part / whole * 100 : 0).toFixed(2)}%`;
}

function weightText(weight) {
  return String(Number(weight.toPrecision(15)));
}

class FlameGraph {
  // `root` is an <svg> of the class "flame". What it already shows is replaced.
  constructor(root, data) {
    this.root = root;
    this.hasBaseline = data.weights === 2;
    this.functions = readFunctions(data);
    this.frames = readFrames(data, this.functions);
    this.focus = this.frames[0];
    this.matches = new Set();
    this.drawn = new Map();
    for (const old of root.querySelectorAll("svg svg, text")) old.remove();
    root.append(svg("foreignObject", {width: "100%", height: HEADER_HEIGHT}, this.makeControls(data.title)));
    root.addEventListener("click", event => this.onFrame(event, frame => this.zoom(frame)));
    root.addEventListener("mouseover", event => this.onFrame(event, frame => this.describe(frame)));
    this.draw();
  }

  makeControls(title) {
    const checkbox = (name, text, act) => {
      this[name] = html("input", {type: "checkbox", name});
      this[name].addEventListener("change", act);
      return html("label", {}, this[name], text);
    };
    this.search = html("input", {type: "search", placeholder: "Search names", "aria-label": "Search names"});
    this.search.addEventListener("input", () => this.find());
    this.matched = html("span", {class: "matched"});
    this.status = html("span", {class: "status"}, "Click a frame to zoom in, and one above it to zoom out.");
    const reset = html("button", {}, "Reset zoom");
    reset.addEventListener("click", () => this.zoom(this.top()));
    const switches = [
      checkbox("inverted", "Inverted", () => this.zoom(this.top())),
      checkbox("byBaseline", "Baseline's widths", () => this.find()),
      checkbox("byShare", "Compare shares", () => this.draw()),
    ];
    return html("div", {},
      html("div", {class: "bar"}, html("span", {class: "heading"}, title), this.makeKey()),
      html("div", {class: "bar"}, this.search, switches.slice(0, this.hasBaseline ? 3 : 1), reset, this.matched),
      html("div", {class: "bar"}, this.status));
  }

  makeKey() {
    const present = KINDS.filter(kind => this.functions.some(entry => entry.kind === kind));
    const kinds = this.hasBaseline ? ["grew", "shrank"] : present;
    return kinds.length > 1 ? kinds.map(kind => html("span", {class: `key ${kind}`}, kind)) : [];
  }

  onFrame(event, act) {
    const frame = this.drawn.get(event.target.closest("svg"));
    if (frame) act(frame);
  }

  top() {
    if (!this.inverted.checked) return this.frames[0];
    this.invertedTop = this.invertedTop || invertedRoot(this.frames);
    return this.invertedTop;
  }

  // Which of the two weights gives the widths.
  measure() {
    return this.byBaseline.checked ? 1 : 0;
  }

  zoom(frame) {
    this.focus = frame;
    this.draw();
  }

  find() {
    const matches = matcherFor(this.search.value);
    const named = this.search.value ? this.functions.slice(MERGED + 1) : [];
    this.matches = new Set(named.filter(entry => matches(entry.name) || matches(entry.label)));
    this.matched.textContent = this.search.value ? this.describeMatches() : "";
    this.draw();
  }

  // A stack counts once, however many of its frames match.
  describeMatches() {
    const measure = this.measure();
    let matched = 0;
    let unknown = 0;
    let matchedDepth = Infinity;
    for (const frame of this.frames) {
      if (frame.depth > matchedDepth) continue;
      matchedDepth = this.matches.has(frame.function) ? frame.depth : Infinity;
      if (frame.depth === matchedDepth) matched += frame.total[measure];
      if (frame.function.index === MERGED) unknown += frame.total[measure];
    }
    return `Matched: ${unknown ? "at least " : ""}${percent(matched, this.frames[0].total[measure])}`;
  }

  // The frame's weight and baseline, made comparable.
  compared(frame) {
    const [whole, wholeBefore] = this.frames[0].total;
    const scale = this.byShare.checked && wholeBefore ? whole / wholeBefore : 1;
    return [frame.total[0], frame.total[1] * scale];
  }

  tooltip(frame) {
    const both = frame.total.map((weight, i) => `${weightText(weight)}, ${percent(weight, this.frames[0].total[i])}`);
    if (!this.hasBaseline) return `${frame.function.name} (${both[0]})`;
    const [now, before] = this.compared(frame);
    const change = before ? (now >= before ? "+" : "") + percent(now - before, before) : "new";
    return `${frame.function.name} (${both[0]}; baseline ${both[1]}; ${change})`;
  }

  describe(frame) {
    this.status.textContent = this.tooltip(frame).replace(frame.function.name, () => frame.function.label);
  }

  colourOf(frame) {
    if (this.matches.has(frame.function)) return ["match", 0];
    if (!this.hasBaseline) return [frame.function.kind, frame.function.shade];
    const [now, before] = this.compared(frame);
    return [now < before ? "shrank" : "grew", Math.round(Math.abs(now - before) / Math.max(now, before) * 100)];
  }

  // `start` and `width` are shares of the graph's width.
  drawFrame(frame, start, width) {
    const [colour, shade] = this.colourOf(frame);
    const shape = svg("svg", {
      x: `${start * 100}%`,
      width: `${width * 100}%`,
      y: HEADER_HEIGHT + frame.depth * ROW_HEIGHT,
      height: ROW_HEIGHT,
      class: frame.depth < this.focus.depth ? `${colour} caller` : colour,
      style: `--shade:${shade}`,
    }, svg("title", {}, this.tooltip(frame)), svg("rect", {width: "100%", height: "100%"}));
    if (width > 0.012) shape.append(svg("text", {x: 4, y: 13}, frame.function.label));
    this.drawn.set(shape, frame);
    this.root.append(shape);
  }

  // Returns the depth of the deepest frame that it drew.
  drawFocus() {
    const measure = this.measure();
    const whole = this.focus.total[measure];
    const lastRow = this.inverted.checked ? this.focus.depth + MOST_INVERTED_ROWS : Infinity;
    const pending = [{frame: this.focus, start: 0}];
    let deepest = this.focus.depth;
    while (whole && pending.length) {
      const {frame, start} = pending.pop();
      this.drawFrame(frame, start / whole, frame.total[measure] / whole);
      deepest = Math.max(deepest, frame.depth);
      let next = start + frame.self[measure];
      for (const child of frame.depth < lastRow ? childrenOf(frame) : []) {
        if (child.total[measure] >= whole * NARROWEST) pending.push({frame: child, start: next});
        next += child.total[measure];
      }
    }
    return deepest;
  }

  draw() {
    for (const shape of this.drawn.keys()) shape.remove();
    this.drawn.clear();
    while (this.focus.parent && !this.focus.total[this.measure()]) this.focus = this.focus.parent;
    for (let caller = this.focus.parent; caller; caller = caller.parent) this.drawFrame(caller, 0, 1);
    this.root.setAttribute("height", HEADER_HEIGHT + (this.drawFocus() + 1) * ROW_HEIGHT);
  }
}
