// For each kind of question: its text, its pictures' captions, and [key, answer, label] rows.
const KINDS = {
  pair: ["Which is the better picture of the raw image?", ["Raw", "Left", "Right"],
    [["ArrowLeft", "left", "← Left"], ["ArrowRight", "right", "Right →"]]],
  verdict: ["This is your final choice. Is it satisfactory?", ["Raw", "Your choice"],
    [["y", "yes", "Y: satisfactory"], ["n", "no", "N: not satisfactory"]]],
  score: ["Score this result, from 1 (worst) to 5 (best).", ["Raw", "Result"],
    [..."12345"].map((digit) => [digit, digit, digit])],
  finished: ["All done, and saved. Press Ctrl-C in the terminal to write the dataset.", [], []],
};
// The second half of a double click must not answer a question that nobody has seen yet.
const SETTLE_MS = 400;
const byId = (id) => document.getElementById(id);
const make = (tag, properties) => Object.assign(document.createElement(tag), properties);
let turn, keys = new Map();

function tell(problem, canRetry = false) {
  byId("problem").hidden = !problem;
  byId("problem").firstChild.textContent = problem;
  byId("retry").hidden = !canRetry;
}

async function show(route, method) {
  for (const button of keys.values()) button.disabled = true;
  delete document.body.dataset.turn;
  let outcome = method === "POST" ? "Your last answer may not be saved; all earlier ones are." : "";
  try {
    const state = await requestJson(route, method);
    outcome = "";
    tell(state.refused
      ? "That answer was not saved, as another tab had moved on. This is the present question." : "");
    await present(state);
  } catch (error) {
    tell(`${error.message} ${outcome}`, true);
  }
}

function send(answer) {
  return (event) => event.detail < 2 && show(`answer/${turn}/${answer}`, "POST");
}

async function present(state) {
  const [text, captions, answers] = KINDS[state.kind];
  const figures = await Promise.all(captions.map(async (caption, slot) => {
    const image = await requestImage(`picture/${state.turn}/${slot}`);
    const [figure, view] = [make("figure"), make("div", { className: "view" })];
    Object.assign(image, { alt: caption, draggable: false });
    view.style.setProperty("--ratio", image.naturalWidth / image.naturalHeight);
    view.append(image, make("span", { textContent: caption }));
    figure.append(view);
    return figure;
  }));
  byId("pictures").replaceChildren(...figures);
  byId("pictures").className = state.kind;
  byId("question").textContent = text;
  byId("count").textContent = `${state.done} of ${state.total}.`;
  Object.assign(document.querySelector("progress"), { max: state.total || 1, value: state.done });
  keys = new Map(answers.map(([key, answer, label]) =>
    [key.toLowerCase(), make("button", { textContent: label, onclick: send(answer), disabled: true })]));
  byId("answers").replaceChildren(...keys.values());
  if (state.can_undo) keys.set("backspace", byId("undo"));
  await new Promise((resolve) => setTimeout(resolve, SETTLE_MS));
  for (const button of keys.values()) button.disabled = false;
  document.body.dataset.turn = turn = state.turn;
}

function toggleZoom() {
  byId("zoom").setAttribute("aria-pressed", document.body.classList.toggle("zoomed"));
}

function moveZoom(event) {
  const box = event.target.closest(".view")?.getBoundingClientRect();
  if (!box) return false;
  const percent = (at, start, size) => `${Math.min(Math.max(100 * (at - start) / size, 0), 100)}%`;
  const focus = [percent(event.clientX, box.left, box.width), percent(event.clientY, box.top, box.height)];
  byId("pictures").style.setProperty("--focus", focus.join(" "));
  return true;
}

document.addEventListener("keydown", (event) => {
  if (event.repeat || event.ctrlKey || event.altKey || event.metaKey) return;
  const key = event.key.toLowerCase();
  if (key === "z") toggleZoom();
  keys.get(key)?.click();
});
byId("pictures").addEventListener("pointermove", moveZoom);
byId("pictures").addEventListener("click", (event) => moveZoom(event) && toggleZoom());
byId("zoom").onclick = toggleZoom;
byId("undo").onclick = send("undo");
byId("retry").onclick = () => {
  tell("");
  show("state", "GET");
};
show("state", "GET");
