// A section's menu shows one variant's parts. On Back, a browser restores a menu with no event.
function showChosen() {
  for (const menu of document.querySelectorAll("section select")) {
    for (const part of menu.closest("section").querySelectorAll("[data-variant]")) {
      part.hidden = part.dataset.variant !== menu.value;
    }
  }
  for (const range of document.querySelectorAll(".slider input")) {
    range.parentElement.style.setProperty("--at", `${range.value}%`);
  }
}
document.addEventListener("input", showChosen);
document.addEventListener("change", showChosen);
window.addEventListener("pageshow", () => setTimeout(showChosen));
