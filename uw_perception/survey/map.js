"use strict";

function svgElement(name, attributes, parent) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", name);
  for (const [key, value] of Object.entries(attributes)) element.setAttribute(key, value);
  return parent.appendChild(element);
}

// Makes one map pan and zoom, and gives each of its objects a circle.
function showMap(frame, objects, choose) {
  const svg = frame.querySelector("svg"), layer = svg.firstElementChild;
  const [corner, size, flip] = ["corner", "size", "flip"].map((key) => JSON.parse(frame.dataset[key]));
  layer.setAttribute("transform", `scale(1 ${flip})`);
  for (const object of objects) {
    object.circle = svgElement("circle", { cx: object.x_m - corner[0], cy: object.y_m - corner[1] }, layer);
    object.circle.onclick = () => choose(object, frame);
  }
  let x, y, metresPerPixel;

  function pan() {
    const [width, height] = [svg.clientWidth, svg.clientHeight].map((side) => side * metresPerPixel);
    svg.setAttribute("viewBox", `${x - width / 2} ${y - height / 2} ${width} ${height}`);
  }
  function zoomTo(value) {
    metresPerPixel = Math.min(Math.max(value, 1e-4), 100);
    for (const object of objects) object.circle.setAttribute("r", Math.max(0.7 * object.size_m, 3 * metresPerPixel));
    const decade = 10 ** Math.floor(Math.log10(160 * metresPerPixel));
    const length = [5, 2, 1].map((digit) => digit * decade).find((metres) => metres <= 160 * metresPerPixel);
    const scale = frame.querySelector(".scale");
    scale.style.width = `${length / metresPerPixel}px`;
    scale.textContent = `${+length.toPrecision(1)} m`;
    pan();
  }
  function showAll() {
    [x, y] = [size[0] / 2, (flip * size[1]) / 2];
    zoomTo(1.08 * Math.max(size[0] / svg.clientWidth, size[1] / svg.clientHeight));
  }

  svg.onpointermove = (event) => {
    if (!event.buttons) return;
    x -= event.movementX * metresPerPixel;
    y -= event.movementY * metresPerPixel;
    pan();
  };
  svg.onwheel = (event) => {
    event.preventDefault();
    const box = svg.getBoundingClientRect(), before = metresPerPixel;
    zoomTo(before * (event.deltaY > 0 ? 1.25 : 0.8));
    // The place under the pointer stays there.
    x += (event.clientX - box.left - box.width / 2) * (before - metresPerPixel);
    y += (event.clientY - box.top - box.height / 2) * (before - metresPerPixel);
    pan();
  };
  const [closer, farther, all] = frame.querySelectorAll(".zoom button");
  closer.onclick = () => zoomTo(metresPerPixel / 2);
  farther.onclick = () => zoomTo(metresPerPixel * 2);
  all.onclick = showAll;
  addEventListener("resize", pan);
  showAll();
}
