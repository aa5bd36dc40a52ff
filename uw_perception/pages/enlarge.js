// A click or Enter on an element of class "enlarges" shows it, with its figure's caption, large.
{
  const dialog = Object.assign(document.createElement("dialog"), { className: "enlarged" });
  dialog.addEventListener("click", () => dialog.close());
  document.body.append(dialog);
  const enlarge = (event) => {
    const picture = event.target.closest(".enlarges");
    if (!picture || dialog.contains(picture)) return;
    event.preventDefault();
    const close = Object.assign(document.createElement("button"), { textContent: "Close" });
    dialog.replaceChildren(close, (picture.closest("figure") ?? picture).cloneNode(true));
    dialog.showModal();
  };
  document.addEventListener("click", enlarge);
  document.addEventListener("keydown", (event) => event.key === "Enter" && enlarge(event));
  for (const picture of document.querySelectorAll(".enlarges")) picture.tabIndex = 0;
}
