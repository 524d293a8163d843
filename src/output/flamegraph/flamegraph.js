/*
 * Draws the profile that output/flamegraph.c has put into the page:
 *
 *	{ timed, run: { summary, host, start }, baseline: the same or nothing,
 *	  functions: [[kind, name, module], ...],
 *	  stacks: [[state, own frames, weight, weight in the baseline, function, ...], ...] }
 *
 * Names come from the traced program, so they reach the page only as text, and never as markup.
 */
"use strict";

const [USER, KERNEL, LABEL] = [0, 1, 2];
const [COUNTED, RUNNING, ASLEEP, RUNNABLE] = [0, 1, 2, 3];
const ROW = 21, NARROWEST = 0.4, TABLE_ROWS = 20, PRINTED_ROWS = 200;
const STATE_NAMES = ["", "on a CPU", "asleep", "runnable"];

/* Hue and saturation. */
const TINTS = {
	"user": [27, 92], "kernel": [48, 78], "user, asleep": [212, 80], "kernel, asleep": [186, 52],
	"runnable": [262, 62], "waker": [135, 40], "label": [220, 8], "match": [300, 75],
	"grew": [4, 90], "shrank": [214, 90],
};

const $ = id => document.getElementById(id);
const profile = JSON.parse($("profile").textContent);
const canvas = $("graph");

const functions = profile.functions.map(([kind, name, module]) => {
	let hash = 0;
	for (let i = 0; i < name.length; i++)
		hash = (hash * 31 + name.charCodeAt(i)) % 1009;
	return { kind, name, module, shade: hash / 1009 - 0.5, matches: false };
});
const stacks = profile.stacks.map(([state, own, now, before, ...frames]) =>
	({ state, own, now, before, frames: frames.map(index => functions[index]) }));
const states = new Set(stacks.map(stack => stack.state));

/* `width` names the weight that a frame's width stands for. */
const view = { inverted: false, state: "", width: "now", search: "", zoom: null, focus: null };
let root, rows = [], matches = [], palette, greatestChange;

/* The tree */

function nodeNew(fn, parent, isWaker) {
	return { fn, parent, isWaker, depth: parent ? parent.depth + 1 : 0, children: new Map(),
		 now: 0, before: 0, self: 0, byState: [0, 0, 0, 0] };
}

function stackAdd(stack) {
	const frames = view.inverted ? stack.frames.slice(0, stack.own).reverse() : stack.frames;
	let node = root;

	for (let i = 0; ; i++) {
		node.now += stack.now;
		node.before += stack.before;
		node.byState[stack.state] += stack.now;
		if (i === (view.inverted ? 1 : stack.own))
			node.self += stack.now;
		if (i === frames.length)
			return;
		if (!node.children.has(frames[i]))
			node.children.set(frames[i], nodeNew(frames[i], node, i >= stack.own));
		node = node.children.get(frames[i]);
	}
}

/* Visits nodes from the top, and goes below one only if `visit` returns true. */
function walk(top, visit) {
	for (const pending = [top]; pending.length; ) {
		const node = pending.pop();
		if (visit(node))
			for (let i = node.children.length; i--; )
				pending.push(node.children[i]);
	}
}

function treeBuild() {
	root = nodeNew({ kind: LABEL, name: "all", module: "", shade: 0 }, null, false);
	root.start = 0;
	stacks.filter(stack => !view.state || stack.state === +view.state).forEach(stackAdd);
	walk(root, node => {
		let start = node.start;
		node.children = [...node.children.values()].filter(child => child[view.width])
			.sort((a, b) => b[view.width] - a[view.width]);
		for (const child of node.children) {
			child.start = start;
			start += child[view.width];
		}
		return true;
	});
	view.zoom = root;
	view.focus = null;
}

function pathOf(node) {
	const path = [];
	for (; node.parent; node = node.parent)
		path.unshift(node.fn);
	return path;
}

/* The node at the end of a path of functions, or as far along it as there is one. */
function nodeAt(path) {
	let node = root;
	for (const fn of path) {
		const child = node.children.find(child => child.fn === fn);
		if (!child)
			break;
		node = child;
	}
	return node;
}

/* Figures */

const share = (part, whole) => whole ? part / whole : 0;
const change = weights => share(weights.now, root.now) - share(weights.before, root.before);
const percent = fraction => `${(100 * fraction).toFixed(fraction && fraction < 0.001 ? 2 : 1)}%`;
const points = fraction => `${fraction < 0 ? "−" : "+"}${Math.abs(100 * fraction).toFixed(1)}`;

function amount(weight) {
	if (!profile.timed || !weight)
		return weight.toLocaleString("en");
	if (weight >= 1e6)
		return `${(weight / 1e6).toFixed(2)} s`;
	return weight >= 1e3 ? `${(weight / 1e3).toFixed(1)} ms` : `${weight} µs`;
}

function describe(node) {
	const lines = [node.fn.name, node.fn.module];

	if (profile.baseline) {
		lines.push(`${points(change(node))} points`,
			   `before ${amount(node.before)}, ${percent(share(node.before, root.before))}`,
			   `after ${amount(node.now)}, ${percent(share(node.now, root.now))}`);
	} else {
		lines.push(`${amount(node.now)}, ${percent(share(node.now, root.now))} of all`);
		if (node.self)
			lines.push(`${amount(node.self)} in itself`);
	}
	if (states.size > 1)
		lines.push(node.byState.flatMap((weight, state) =>
			weight ? [`${amount(weight)} ${STATE_NAMES[state]}`] : []).join(", "));
	return lines.filter((line, index) => line || !index);
}

/* Drawing */

function colour(tint, shade = 0, strength = 1) {
	const [hue, saturation] = TINTS[tint];
	const lightness = palette.lightness + 7 * shade +
		(1 - strength) * (palette.lightness > 50 ? 13 : -9);
	return `hsl(${hue + 12 * shade} ${saturation * palette.saturation * strength}% ${lightness}%)`;
}

function stateTint(state, kind) {
	if (state === RUNNABLE)
		return "runnable";
	return (kind === KERNEL ? "kernel" : "user") + (state === ASLEEP ? ", asleep" : "");
}

function nodeColour(node) {
	if (node.fn.matches)
		return colour("match");
	if (profile.baseline)
		return colour(change(node) > 0 ? "grew" : "shrank", 0,
			      Math.sqrt(share(Math.abs(change(node)), greatestChange)));

	const state = node.byState.indexOf(Math.max(...node.byState));
	const tint = node.isWaker ? "waker" :
		node.fn.kind === LABEL && node.fn.name !== "[runnable]" ? "label" :
		stateTint(state, node.fn.kind);
	return colour(tint, node.fn.shade, view.search ? 0.35 : 1);
}

/* Gives each frame that is wide enough to see its place, row by row. */
function layOut(width) {
	const { zoom } = view, scale = share(width, zoom[view.width]);
	const place = (node, left, size) => (rows[node.depth] ??= []).push({ node, left, size });

	rows = [];
	for (let node = zoom.parent; node; node = node.parent)
		place(node, 0, width);
	walk(zoom, node => {
		const size = node === zoom ? width : node[view.width] * scale;
		return size >= NARROWEST && place(node, (node.start - zoom.start) * scale, size);
	});
}

/* A line along the bottom of a frame shows how its time divides between the states. */
function statesDraw(pen, { node, left, size }, top) {
	if (profile.baseline || node.byState.includes(node.now))
		return;
	node.byState.forEach((weight, state) => {
		const part = (size - 1) * weight / node.now;
		pen.fillStyle = `hsl(${TINTS[stateTint(state, USER)][0]} 75% 55%)`;
		pen.fillRect(left, top + ROW - 3, part, 2);
		left += part;
	});
}

function frameDraw(pen, box, letter) {
	const { node, left, size } = box, top = node.depth * ROW;
	const room = Math.floor((size - 9) / letter), name = node.fn.name;

	pen.globalAlpha = node.depth < view.zoom.depth ? 0.55 : 1;
	pen.fillStyle = nodeColour(node);
	pen.beginPath();
	pen.roundRect(left, top, size > 2 ? size - 1 : size, ROW - 1, size > 8 ? 3 : 0);
	pen.fill();
	if (size > 8)
		statesDraw(pen, box, top);
	pen.globalAlpha = 1;
	pen.fillStyle = pen.strokeStyle = palette.ink;
	if (room >= 3)
		pen.fillText(name.length > room ? `${name.slice(0, room - 1)}…` : name, left + 5,
			     top + ROW / 2, size - 8);
	if (node === view.focus)
		pen.strokeRect(left + 0.75, top + 0.75, Math.max(size - 2.5, 1), ROW - 2.5);
}

/* The height of the rows that lie above the canvas. */
const scrolled = () => canvas.getBoundingClientRect().top - $("rows").getBoundingClientRect().top;

/*
 * A stack may have thousands of frames, and no browser gives a canvas that tall. So this one is as
 * tall as the window, stays in it, and shows the rows that are scrolled past it.
 */
function paint(tallest = innerHeight) {
	const height = Math.min(rows.length * ROW, tallest), pen = canvas.getContext("2d");

	canvas.style.height = `${height}px`;
	canvas.width = canvas.clientWidth * devicePixelRatio;
	canvas.height = height * devicePixelRatio;

	const top = scrolled();

	pen.scale(devicePixelRatio, devicePixelRatio);
	pen.translate(0, -Math.round(top));
	pen.font = palette.font;
	pen.textBaseline = "middle";
	pen.lineWidth = 1.5;

	const letter = pen.measureText("m").width;
	for (const box of rows.slice(Math.floor(top / ROW), Math.ceil((top + height) / ROW)).flat())
		frameDraw(pen, box, letter);
}

function draw() {
	layOut(canvas.clientWidth);
	greatestChange = rows.flat().reduce(
		(most, box) => Math.max(most, Math.abs(change(box.node))), 0.05);
	$("rows").style.height = `${rows.length * ROW}px`;
	paint();
}

/* The page around the graph */

function element(tag, text) {
	return Object.assign(document.createElement(tag), { textContent: text });
}

function legendShow() {
	const tints = profile.baseline ? ["grew", "shrank"] : [...states].sort().flatMap(state =>
		[USER, KERNEL].map(kind => stateTint(state, kind)));

	if (!profile.baseline && stacks.some(stack => stack.own < stack.frames.length))
		tints.push("waker");
	$("legend").replaceChildren(...[...new Set(tints)].map(tint => {
		const item = element("li", tint), swatch = element("i", "");
		swatch.style.background = colour(tint);
		item.prepend(swatch);
		return item;
	}));
}

/* Each function's own weight and its total, in the stacks that pass through the zoomed frame. */
function functionsSum() {
	const sums = new Map(), path = pathOf(view.zoom);

	for (const stack of stacks) {
		const own = stack.frames.slice(0, stack.own), leaf = own.at(-1);
		const shown = view.inverted ? own.reverse() : stack.frames;

		if ((view.state && stack.state !== +view.state) || path.some((fn, i) => shown[i] !== fn))
			continue;
		for (const fn of new Set(own)) {
			if (!sums.has(fn))
				sums.set(fn, { fn, now: 0, before: 0, total: 0 });
			sums.get(fn).total += stack.now;
		}
		sums.get(leaf).now += stack.now;
		sums.get(leaf).before += stack.before;
	}
	return [...sums.values()].filter(sum => sum.now || sum.before);
}

function tableShow() {
	const rank = profile.baseline ? sum => Math.abs(change(sum)) : sum => sum.now;
	const columns = profile.baseline ? {
		"Points": sum => points(change(sum)),
		"Before": sum => amount(sum.before),
		"After": sum => amount(sum.now),
	} : {
		"Self": sum => percent(share(sum.now, root.now)),
		"Total": sum => percent(share(sum.total, root.now)),
		[profile.timed ? "Self time" : "Self weight"]: sum => amount(sum.now),
	};
	const sums = functionsSum().sort((a, b) => rank(b) - rank(a)).slice(0, TABLE_ROWS);

	$("caption").textContent = (profile.baseline ? "Greatest changes" : "Heaviest functions") +
		(view.zoom === root ? "" : ` under ${view.zoom.fn.name}`);
	$("columns").replaceChildren(...[...Object.keys(columns), "Function"].map(
		title => element("th", title)));
	$("functions").replaceChildren(...sums.map(sum => {
		const row = element("tr", ""), cell = element("td", "");
		const name = element("button", sum.fn.name);

		name.onclick = () => search(`^${sum.fn.name.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&")}$`);
		cell.append(name, element("small", sum.fn.module));
		row.append(...Object.values(columns).map(show => element("td", show(sum))), cell);
		return row;
	}));
}

function headerShow() {
	const line = run => `${run.summary} · ${run.host} · ` +
		new Date(run.start).toISOString().replace(/T(.{8}).*/, " $1 UTC");
	const names = root.children.filter((node, index) => !index || node.now >= root.now / 100)
		.map(node => node.fn.name);
	const measure = !profile.timed ? "stacks" : states.size > 1 ? "wall time" :
		`time ${STATE_NAMES[[...states][0] ?? RUNNING]}`;

	$("subject").textContent = names.length > 3 ?
		`${names.slice(0, 2).join(", ")} and ${root.children.length - 2} more` :
		names.join(", ") || "Nothing was sampled";
	$("measure").textContent = names.length ?
		measure + (profile.baseline ? ", compared" : "") : "";
	document.title = `${$("subject").textContent} · ${measure}`;
	$("summary").textContent = (profile.baseline ? "After: " : "") + line(profile.run);
	$("before").hidden = $("widths").hidden = !profile.baseline;
	if (profile.baseline)
		$("before").textContent = `Before: ${line(profile.baseline)}`;
	$("state").hidden = states.size < 2;
}

/* What the reader does */

/* The address keeps the view, so that a link or a reload comes back to the same place. */
function viewSave() {
	const saved = Object.entries({
		inverted: view.inverted ? "1" : "", state: view.state, search: view.search,
		before: view.width === "before" ? "1" : "",
		zoom: pathOf(view.zoom).map(fn => functions.indexOf(fn)).join("."),
	}).filter(([, value]) => value);

	try {
		history.replaceState(null, "", `#${new URLSearchParams(saved)}`);
	} catch {
		/* A sandboxed preview has no address to change. */
	}
}

function refresh() {
	$("invert").setAttribute("aria-pressed", view.inverted);
	$("widths").setAttribute("aria-pressed", view.width === "before");
	$("reset").disabled = view.zoom === root;
	$("status").textContent = describe(view.focus ?? view.zoom).join(" · ");
	draw();
	viewSave();
}

function zoomTo(node) {
	view.zoom = node;
	view.focus &&= node;
	$("tip").hidden = true;
	tableShow();
	refresh();
}

function focusOn(node) {
	if (!node)
		return;
	view.focus = node;
	if (!rows[node.depth]?.some(box => box.node === node)) {
		view.zoom = node.parent ?? root;
		tableShow();
	}
	refresh();

	const top = $("rows").getBoundingClientRect().top + node.depth * ROW, margin = 5 * ROW;
	scrollBy(0, Math.min(top - margin, 0) + Math.max(top + margin - innerHeight, 0));
}

/* Text that is in some name is no pattern, since "[nginx]" and C++ names are full of its signs. */
function search(text) {
	const lower = text.toLowerCase(), holdsText = fn => fn.name.toLowerCase().includes(lower);
	let pattern = null, weight = 0;

	try {
		pattern = functions.some(holdsText) ? null : new RegExp(text, "i");
	} catch {
		/* It is only text, then. */
	}
	$("search").value = view.search = text;
	for (const fn of functions)
		fn.matches = !!text && (pattern ? pattern.test(fn.name) : holdsText(fn));
	matches = [];
	walk(root, node => !(node.fn.matches && matches.push(node)));
	for (const node of matches)
		weight += node[view.width];
	matches.sort((a, b) => b[view.width] - a[view.width]);
	$("matched").textContent = !text ? "" :
		matches.length ? percent(share(weight, root[view.width])) : "no match";
	refresh();
}

function matchStep(step) {
	const at = matches.indexOf(view.focus);
	focusOn(matches.at(at < 0 ? Math.min(step, 0) : (at + step) % matches.length));
}

function rebuild(changes, path = []) {
	Object.assign(view, changes);
	treeBuild();
	view.zoom = nodeAt(path);
	tableShow();
	search(view.search);
}

function themeSet(isDark) {
	document.documentElement.dataset.theme = isDark ? "dark" : "light";

	const style = getComputedStyle(canvas);
	palette = {
		isDark,
		lightness: +style.getPropertyValue("--frame-lightness"),
		saturation: +style.getPropertyValue("--frame-saturation"),
		ink: style.getPropertyValue("--ink"),
		font: `${style.fontSize} ${style.fontFamily}`,
	};
	legendShow();
	draw();
}

function neighbour(step) {
	const row = rows[view.focus.depth];
	return row[row.findIndex(box => box.node === view.focus) + step]?.node;
}

function below() {
	const { focus, zoom } = view;
	return focus.depth < zoom.depth ? rows[focus.depth + 1][0].node : focus.children[0];
}

function nodeUnder({ offsetX, offsetY }) {
	return rows[Math.floor((scrolled() + offsetY) / ROW)]?.find(
		box => offsetX >= box.left && offsetX < box.left + box.size)?.node;
}

function tipShow(event) {
	const node = nodeUnder(event), tip = $("tip");

	tip.hidden = !node;
	canvas.style.cursor = node ? "pointer" : "";
	if (!node)
		return;
	tip.replaceChildren(...describe(node).map(line => element("div", line)));

	const left = Math.min(event.clientX + 14, innerWidth - tip.offsetWidth - 24);
	const fits = event.clientY + tip.offsetHeight + 60 < innerHeight;
	const top = event.clientY + (fits ? 18 : -tip.offsetHeight - 10);
	tip.style.translate = `${Math.max(left, 0)}px ${Math.max(top, 0)}px`;
}

const move = next => () => {
	canvas.focus({ preventScroll: true });
	focusOn(view.focus ? next() : view.zoom);
};

const KEYS = {
	"ArrowLeft": move(() => neighbour(-1)),
	"ArrowRight": move(() => neighbour(1)),
	"ArrowUp": move(() => view.focus.parent),
	"ArrowDown": move(below),
	"Enter": () => zoomTo(view.focus ?? view.zoom),
	"Backspace": () => zoomTo(view.zoom.parent ?? root),
	"Escape": () => view.zoom === root ? search("") : zoomTo(root),
	"/": () => $("search").select(),
	"n": () => matchStep(1),
	"N": () => matchStep(-1),
	"i": () => rebuild({ inverted: !view.inverted }),
	"b": () => profile.baseline &&
		rebuild({ width: view.width === "now" ? "before" : "now" }, pathOf(view.zoom)),
	"f": () => scrollY && $("table").getBoundingClientRect().top < innerHeight ?
		scrollTo(0, 0) : $("table").scrollIntoView(),
	"t": () => themeSet(!palette.isDark),
};

function keyPress(event) {
	const { key, target } = event;

	if (event.ctrlKey || event.metaKey || event.altKey || target === $("state"))
		return;
	if (target === $("search")) {
		if (key !== "Enter" && key !== "Escape")
			return;
		canvas.focus({ preventScroll: true });
		key === "Enter" ? matchStep(1) : search("");
	} else if (Object.hasOwn(KEYS, key) && !(key === "Enter" && target.tagName === "BUTTON")) {
		KEYS[key]();
	} else {
		return;
	}
	event.preventDefault();
}

function start() {
	const saved = new URLSearchParams(location.hash.slice(1));
	const dark = matchMedia("(prefers-color-scheme: dark)");

	treeBuild();
	headerShow();
	themeSet(dark.matches);
	rebuild({
		inverted: saved.has("inverted"),
		state: $("state").value = saved.get("state") ?? "",
		width: saved.has("before") && profile.baseline ? "before" : "now",
		search: saved.get("search") ?? "",
	}, saved.get("zoom")?.split(".").map(index => functions[index]));

	dark.onchange = () => themeSet(dark.matches);
	document.onkeydown = keyPress;
	window.onresize = draw;
	window.onscroll = window.onafterprint = () => paint();
	window.onbeforeprint = () => {
		scrollTo(0, 0);
		paint(PRINTED_ROWS * ROW);
	};
	canvas.onmousemove = tipShow;
	canvas.onmouseleave = () => { $("tip").hidden = true; };
	canvas.onclick = event => nodeUnder(event) && zoomTo(nodeUnder(event));
	$("search").oninput = () => search($("search").value);
	$("state").onchange = () => rebuild({ state: $("state").value }, pathOf(view.zoom));
	$("invert").onclick = KEYS.i;
	$("widths").onclick = KEYS.b;
	$("jump").onclick = KEYS.f;
	$("theme").onclick = KEYS.t;
	$("reset").onclick = () => zoomTo(root);
}

start();
