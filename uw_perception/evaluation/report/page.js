for (const slider of document.querySelectorAll(".slider")) {
  const range = slider.querySelector("input");
  range.addEventListener("input", () => slider.style.setProperty("--at", `${range.value}%`));
  document.getElementById("enhancer").addEventListener("change", ({ target }) => {
    slider.querySelectorAll("img + img").forEach((image, index) => {
      image.hidden = index !== target.selectedIndex;
    });
  });
}
