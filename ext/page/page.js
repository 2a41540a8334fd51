// Shows the sections that page.c writes. It follows flame_graph.js, and makes elements only through its helpers.
/* global BigInt, FlameGraph, html, namesOf, svg */
/* exported showPage */

const FIRST_ROWS = 10;
const MOST_THREADS = 30;
const MOST_COLUMNS = 400; // of the timeline
const FACTS = {
  command_line: "Command", host: "Host", architecture: "Architecture", kernel: "Kernel", event: "Events",
  perf_version: "perf", spe_period: "SPE period",
};

function recordsOf(section) {
  return section.rows.map(row => Object.fromEntries(row.map((value, i) => [section.columns[i], value])));
}

// Whether the query's LIMIT was reached.
function isCutShort(section) {
  return section.sql.endsWith(` LIMIT ${section.rows.length};`);
}

function baseName(path) {
  return path.slice(path.lastIndexOf("/") + 1);
}

function duration(nanoseconds) {
  const [size, unit] = [[1e9, "s"], [1e6, "ms"], [1e3, "µs"]].find(([least]) => nanoseconds >= least) || [1, "ns"];
  return `${Number((nanoseconds / size).toPrecision(3))} ${unit}`;
}

function numberText(value) {
  return value.toLocaleString("en", {maximumFractionDigits: 2});
}

function shareBar(share, largest) {
  const width = largest ? share / largest * 100 : 0;
  return html("span", {class: "share", style: `--width:${width}%`}, `${share.toFixed(1)}%`);
}

function cell(column, record, largestShare) {
  const value = record[column];
  if (value === null) return html("td", {class: "absent"}, column === "symbol" ? "[unknown]" : "");
  if (column === "share") return html("td", {}, shareBar(value, largestShare));
  if (typeof value === "number") {
    return html("td", {class: "number"}, /^(pid|tid|source_line)$/.test(column) ? String(value) : numberText(value));
  }
  if (column === "symbol") {
    const [label, name] = namesOf(value);
    return html("td", {class: "name", title: name}, label);
  }
  return html("td", {title: value}, /binary$|file$/.test(column) ? baseName(value) : value);
}

// Hides all but the first few items behind a button.
function withMoreButton(container, items) {
  const hidden = items.slice(FIRST_ROWS);
  if (!hidden.length) return [container];
  for (const item of hidden) item.hidden = true;
  const button = html("button", {class: "more"}, `Show ${hidden.length} more`);
  button.addEventListener("click", () => {
    for (const item of hidden) item.hidden = false;
    button.remove();
  });
  return [container, button];
}

function showTable(section) {
  const records = recordsOf(section);
  const columns = section.columns.filter(
    name => name === "symbol" || (name !== "bar" && records.some(record => record[name] !== null)));
  const isNumber = name => name !== "share" && records.some(record => typeof record[name] === "number");
  const largestShare = Math.max(...records.map(record => record.share || 0));
  const head = html("tr", {}, columns.map(name => html("th", {class: isNumber(name) ? "number" : ""}, name)));
  const rows = records.map(record => html("tr", {}, columns.map(name => cell(name, record, largestShare))));
  const table = html("table", {}, html("thead", {}, head), html("tbody", {}, rows));
  return withMoreButton(html("div", {class: "scroll"}, table), rows);
}

function showFacts(section) {
  const valuesOf = key => [...new Set(section.rows.filter(row => row[0] === key).map(row => row[1]))];
  const facts = Object.entries(FACTS).map(([key, label]) => [label, valuesOf(key).join(", ")]);
  const span = Math.max(...valuesOf("last_record_ns")) - Math.min(...valuesOf("first_record_ns"));
  if (span > 0) facts.push(["Length", duration(span)]);
  const list = pairs => html("dl", {}, pairs.map(
    ([label, value]) => html("div", {}, html("dt", {}, label), html("dd", {}, value === null ? "" : value))));
  return [list(facts.filter(([, value]) => value)),
    html("details", {}, html("summary", {}, "All facts"), list(section.rows))];
}

function showProblems(section) {
  const items = recordsOf(section).map(problem => {
    const amount = problem.amount === null ? null : `${numberText(problem.amount)} ${problem.unit || ""}`;
    const subject = problem.message.includes(problem.subject) ? null : problem.subject;
    const details = [subject, amount].filter(Boolean).join(", ");
    return html("li", {},
      html("span", {class: `severity ${problem.severity}`}, problem.severity),
      html("div", {}, problem.message, details ? ` (${details})` : "", html("p", {}, problem.advice || "")));
  });
  return withMoreButton(html("ul", {class: "problems"}, items), items);
}

function showFlameGraph(section) {
  const root = svg("svg", {class: "flame", width: "100%"});
  new FlameGraph(root, section.graph);
  return [html("div", {class: "graph"}, root)];
}

// The busiest threads first, and the rest as one. Each has a weight for each column of the timeline.
function threadsOf(rows, first, width) {
  const threads = new Map();
  for (const [bucket, , tid, comm, weight] of rows) {
    const label = [comm, tid].filter(part => part !== null).join(" ") || "[unknown]";
    if (!threads.has(label)) threads.set(label, {label, total: 0, weights: []});
    const thread = threads.get(label);
    const column = Math.floor((bucket - first) / width);
    thread.total += weight;
    thread.weights[column] = (thread.weights[column] || 0) + weight;
  }
  const ranked = [...threads.values()].sort((a, b) => b.total - a.total);
  const others = ranked.splice(MOST_THREADS);
  const rest = {label: `${others.length} others`, total: 0, weights: []};
  for (const thread of others) {
    rest.total += thread.total;
    thread.weights.forEach((weight, column) => {
      rest.weights[column] = (rest.weights[column] || 0) + weight;
    });
  }
  return others.length ? [...ranked, rest] : ranked;
}

function showTimeline(section) {
  const rows = section.rows.filter(([bucket]) => bucket !== null);
  if (!rows.length) return [html("p", {class: "empty"}, "This trace has no timestamps.")];
  const first = Math.min(...rows.map(([bucket]) => bucket));
  const span = Math.max(...rows.map(([bucket]) => bucket)) - first + rows[0][1];
  const width = rows[0][1] * Math.ceil(span / rows[0][1] / MOST_COLUMNS);
  const threads = threadsOf(rows, first, width);
  const whole = threads.reduce((sum, thread) => sum + thread.total, 0);
  const peak = Math.max(...threads.flatMap(thread => thread.weights));
  const lanes = threads.map(thread => {
    const lane = svg("svg", {viewBox: `0 0 ${Math.ceil(span / width)} 1`, preserveAspectRatio: "none"});
    thread.weights.forEach((weight, column) => {
      const height = Math.max(weight / peak, 0.06);
      const tip = svg("title", {}, `${duration(column * width)}: ${numberText(weight)} ${section.columns[4]}`);
      lane.append(svg("rect", {x: column, y: 1 - height, width: 1, height}, tip));
    });
    return html("div", {class: "lane"}, html("span", {class: "name", title: thread.label}, thread.label), lane,
      html("span", {class: "number"}, `${(thread.total / whole * 100).toFixed(1)}%`));
  });
  const ticks = [0, 0.25, 0.5, 0.75, 1].map(part => html("span", {}, part ? duration(part * span) : "0"));
  const axis = html("div", {class: "lane"}, html("span"), html("div", {class: "axis"}, ticks));
  const omission = isCutShort(section) ? [html("p", {class: "empty"}, "The quietest stretches are left out.")] : [];
  return [...withMoreButton(html("div", {}, lanes, axis), lanes), ...omission];
}

// By file, the hottest first, and then by line. Instructions without a line make a group of their own.
function linesOf(records) {
  const files = new Map();
  for (const record of records) {
    if (!files.has(record.source_file)) files.set(record.source_file, new Map());
    const lines = files.get(record.source_file);
    if (!lines.has(record.source_line)) lines.set(record.source_line, {...record, share: 0, instructions: []});
    lines.get(record.source_line).share += record.share;
    lines.get(record.source_line).instructions.push(record);
  }
  return [...files.values()].flatMap(lines => [...lines.values()].sort((a, b) => a.source_line - b.source_line));
}

function showInstruction(instruction, largestShare) {
  const latency = instruction.mean_latency ? `${instruction.mean_latency} cycles` : "";
  return html("div", {class: "instruction"}, shareBar(instruction.share, largestShare),
    html("span", {class: "place"}, instruction.address || ""),
    html("code", {}, instruction.disassembly || ""), html("span", {class: "number"}, latency));
}

function showLine(line, hottest) {
  const place = line.source_file ? `${baseName(line.source_file)}:${line.source_line}` : "no line information";
  const largest = line.source_file ? hottest : Math.max(...line.instructions.map(instruction => instruction.share));
  const instructions = line.instructions.sort((a, b) => Number(BigInt(a.address || 0) - BigInt(b.address || 0)));
  const summary = html("summary", {}, shareBar(line.share, hottest),
    html("span", {class: "place", title: line.source_file || ""}, place), html("code", {}, line.source_text || ""));
  return html("details", line.share === hottest ? {open: ""} : {}, summary,
    instructions.map(instruction => showInstruction(instruction, largest)));
}

// The hottest first, each with its rows.
function functionsOf(records) {
  const functions = new Map();
  for (const record of records) {
    const [label, name] = namesOf(record.symbol);
    if (!functions.has(name)) functions.set(name, {label, name, weight: 0, records: []});
    functions.get(name).weight += record.weight;
    functions.get(name).records.push(record);
  }
  return [...functions.values()].sort((a, b) => b.weight - a.weight);
}

function showSource(section) {
  const omission = isCutShort(section) ? [html("p", {class: "empty"}, "The coldest instructions are left out.")] : [];
  const listings = functionsOf(recordsOf(section)).map(({label, name, weight, records}, rank) => {
    const lines = linesOf(records.map(record => ({...record, share: record.weight / weight * 100})));
    const hottest = Math.max(...lines.map(line => line.share));
    return html("details", rank === 0 ? {open: ""} : {}, html("summary", {class: "name", title: name}, label),
      html("div", {class: "source"}, lines.map(line => showLine(line, hottest))));
  });
  return [...listings, ...omission];
}

const VIEWS = {
  facts: showFacts, problems: showProblems, table: showTable, flame: showFlameGraph, timeline: showTimeline,
  source: showSource,
};

function contentOf(section) {
  if (section.error) return [html("p", {class: "empty failure"}, section.error)];
  if (!section.graph && !(section.rows && section.rows.length)) return [html("p", {class: "empty"}, "None found.")];
  return VIEWS[section.view](section);
}

function showSection(section, index) {
  return html("section", {id: `section-${index}`, class: `${section.view}-view`},
    html("h2", {}, section.title),
    section.note ? html("p", {class: "note"}, section.note) : [],
    contentOf(section),
    html("pre", {class: "sql"}, section.sql));
}

function showPage(recording, sections) {
  document.title = `${baseName(recording.path)} · armtrace`;
  const links = sections.map((section, index) => html("a", {href: `#section-${index}`}, section.title));
  document.body.append(
    html("header", {}, html("h1", {}, recording.path), html("p", {}, recording.contents)),
    html("nav", {}, links),
    html("main", {}, sections.map(showSection)),
    html("footer", {}, `Written by armtrace ${recording.version}. To go further, open the recording with `,
      html("code", {}, "armtrace"), " and change the query under any section."));
}
