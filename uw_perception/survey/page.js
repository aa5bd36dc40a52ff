const CARDS_AT_ONCE = 120, BINS = 12;
const byId = (id) => document.getElementById(id);
const { columns, objects, classes, areaM2, companies, key } = JSON.parse(byId("content").textContent);
const thumbnails = JSON.parse(byId("thumbnails").textContent);
const colours = new Map(classes);
let shown = CARDS_AT_ONCE, chosen = null;

function element(name, parent, properties = {}) {
  return parent.appendChild(Object.assign(document.createElement(name), properties));
}

// A browser may refuse storage to a local file. Corrections then last until the page is closed.
function stored(act) {
  try {
    return act(localStorage);
  } catch {
    return null;
  }
}

const isCorrected = (object) => object.struck || object.label !== object.detected;
const kept = () => objects.filter((object) => !object.struck);
const figure = (value) => (value === null ? "" : String(+value.toPrecision(3)));
const sizesOf = (some) => some.map((object) => object.size_m).filter((size) => size !== null).sort((a, b) => a - b);

function correct(some, change) {
  some.forEach(change);
  const corrections = objects.filter(isCorrected).map(({ id, label, struck }) => [id, label, struck]);
  stored((storage) => storage.setItem(key, JSON.stringify(corrections)));
  showTotals();
  for (const object of some) showState(object);
}

function showState(object) {
  object.circle?.setAttribute("stroke", colours.get(object.label));
  object.circle?.classList.toggle("struck", object.struck);
  for (const card of document.querySelectorAll(`.card[data-id="${object.id}"]`)) {
    card.classList.toggle("struck", object.struck);
    card.querySelector(".swatch").style.background = colours.get(object.label);
    card.querySelector("select").value = object.label;
    card.querySelector("button").textContent = object.struck ? "Restore" : "Strike out";
  }
}

function addCard(object, parent) {
  const card = element("figure", parent, { className: "card" });
  card.dataset.id = object.id;
  element("img", card, { src: thumbnails[object.id - 1], alt: `Object ${object.id}` });
  const size = object.size_m === null ? "" : `, ${figure(Math.round(1000 * object.size_m) / 10)} cm`;
  const time = object.first_time_s;
  const when = time === null ? "" : time > 1e9 ? new Date(1000 * time).toISOString().slice(11, 19) : `${time.toFixed(1)} s`;
  const caption = element("figcaption", card, {
    innerText: `No. ${object.id}${size}\nScore ${object.score.toFixed(2)}\n${when} (${object.sightings}×)`,
    title: `First seen in ${object.dive}; sightings: ${object.sightings}`,
  });
  caption.prepend(element("span", caption, { className: "swatch" }));
  const select = element("select", card, { ariaLabel: `Class of object ${object.id}` });
  for (const [name] of classes) select.add(new Option(name, name));
  select.onchange = () => correct([object], (one) => (one.label = select.value));
  element("button", card).onclick = () => correct([object], (one) => (one.struck = !one.struck));
  showState(object);
}

function showGallery() {
  const order = byId("order").value, field = order.replace("-", ""), sign = order === field ? 1 : -1;
  const rank = (object) => (object[field] === null ? Number.MAX_VALUE : sign * object[field]);
  const listed = objects.filter((object) => ["", object.label].includes(byId("filter").value));
  byId("gallery").replaceChildren();
  for (const object of listed.sort((a, b) => rank(a) - rank(b)).slice(0, shown)) addCard(object, byId("gallery"));
  byId("more").hidden = listed.length <= shown;
}

function addHistogram(name, sizes) {
  const wanted = sizes.at(-1) / BINS, decade = 10 ** Math.floor(Math.log10(wanted));
  const step = [1, 2, 5, 10].map((digit) => digit * decade).find((width) => width > wanted);
  const counts = Array(Math.floor(sizes.at(-1) / step) + 1).fill(0);
  for (const size of sizes) counts[Math.floor(size / step)]++;
  const holder = element("figure", byId("sizes")), width = 280 / counts.length, most = Math.max(...counts);
  const svg = svgElement("svg", { viewBox: "0 0 300 130", role: "img", "aria-label": `Sizes of ${name}` }, holder);
  const write = (x, y, text) => (svgElement("text", { x, y, "text-anchor": "middle" }, svg).textContent = text);
  counts.forEach((count, bin) => {
    const height = (95 * count) / most, x = 10 + bin * width;
    svgElement("rect", { x, y: 110 - height, width: width - 1, height: height + 1, fill: colours.get(name) }, svg);
    if (count) write(x + width / 2, 106 - height, count);
  });
  for (let edge = 0; edge <= counts.length; edge++) write(10 + edge * width, 125, figure(100 * edge * step));
  element("figcaption", holder, { textContent: `${name}: longer side, in cm` });
}

function showTotals() {
  const body = document.querySelector("#totals tbody"), corrected = objects.filter(isCorrected).length;
  byId("headline").textContent =
    `${kept().length} objects` + (areaM2 ? ` on ${figure(areaM2)} m² of seabed` : "") + (corrected ? `; ${corrected} corrected.` : ".");
  byId("undo").disabled = !corrected;
  body.replaceChildren();
  byId("sizes").replaceChildren();
  for (const [name, colour] of classes) {
    const belongs = (object) => !object.struck && object.label === name;
    const own = objects.filter(belongs), sizes = sizesOf(own), middle = (sizes.length - 1) / 2;
    const row = element("tr", body), heading = element("th", row, { scope: "row" });
    element("span", heading, { className: "swatch" }).style.background = colour;
    heading.append(name);
    for (const textContent of [
      own.length,
      figure(areaM2 && own.filter((object) => object.x_m !== null).length / areaM2),
      figure(sizes.length ? (sizes[Math.floor(middle)] + sizes[Math.ceil(middle)]) / 2 : null),
      companies.reduce((most, ids) => Math.max(most, ids.filter((id) => belongs(objects[id - 1])).length), 0),
    ]) element("td", row, { textContent });
    if (sizes.at(-1) > 0) addHistogram(name, sizes);
  }
  if (!byId("sizes").children.length) element("p", byId("sizes"), { textContent: "No size was measured." });
}

// As objects.csv: a spreadsheet would run a name that looks like a formula.
function csvCell(value) {
  if (typeof value !== "string") return value ?? "";
  return `"${(/^ *[=+\-@\t\r]/.test(value) ? "'" : "") + value.replaceAll('"', '""')}"`;
}

function save() {
  const rows = [columns, ...kept().map((object) => columns.map((column) => object[column]))];
  const text = "\ufeff" + rows.map((row) => row.map(csvCell).join(",") + "\r\n").join("");
  const href = URL.createObjectURL(new Blob([text], { type: "text/csv" }));
  Object.assign(document.createElement("a"), { href, download: "objects_corrected.csv" }).click();
}

function choose(object, map) {
  chosen?.circle.classList.remove("chosen");
  for (const holder of document.querySelectorAll(".chosen-card")) holder.replaceChildren();
  chosen = object === chosen ? null : object;
  chosen?.circle.classList.add("chosen");
  if (chosen) addCard(object, map.querySelector(".chosen-card"));
}

for (const object of objects) Object.assign(object, { detected: object.label, struck: false });
for (const [id, label, struck] of stored((storage) => JSON.parse(storage.getItem(key))) ?? []) {
  Object.assign(objects[id - 1], { label, struck });
}
document.querySelectorAll(".map").forEach((map, index) => {
  showMap(map, objects.filter((object) => object.map === index + 1), choose);
});
for (const [name] of classes) byId("filter").add(new Option(name, name));
byId("filter").onchange = byId("order").onchange = showGallery;
byId("more").onclick = () => {
  shown += CARDS_AT_ONCE;
  showGallery();
};
byId("save").onclick = save;
byId("undo").onclick = () => {
  if (confirm("Undo all corrections?")) {
    correct(objects.filter(isCorrected), (object) => Object.assign(object, { label: object.detected, struck: false }));
  }
};
objects.forEach(showState);
showTotals();
showGallery();
