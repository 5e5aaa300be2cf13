for (const flame of document.querySelectorAll(".flame")) {
  const boxes = flame.querySelectorAll("button");
  flame.addEventListener("mouseover", ({ target }) => {
    if (target.title) flame.querySelector("p").textContent = target.title;
  });
  flame.addEventListener("click", ({ target }) => {
    if (!target.dataset.width) return;
    // A thread's box shows everything again.
    const isTop = target.style.getPropertyValue("--depth") === "0" && target.offsetWidth >= flame.clientWidth - 2;
    const [start, scale] = isTop ? [0, 1] : [+target.dataset.left, +target.dataset.width];
    for (const box of boxes) {
      const left = Math.max((box.dataset.left - start) / scale, 0);
      const right = Math.min((+box.dataset.left + +box.dataset.width - start) / scale, 1);
      box.hidden = (right - left) * scale < 1e-5;
      box.style.left = `${100 * left}%`;
      box.style.width = `${100 * (right - left)}%`;
    }
  });
}

for (const section of document.querySelectorAll("section")) {
  const rows = section.querySelectorAll("[data-line]");
  let line;
  const follow = (clicked) => {
    for (const row of rows) row.classList.toggle("chosen", row.dataset.line === line);
    for (const pane of section.querySelectorAll(".rows")) {
      const first = pane.querySelector(".chosen");
      if (first && !pane.contains(clicked)) pane.scrollTop = first.offsetTop - 24;
    }
  };
  section.addEventListener("click", ({ target }) => {
    const row = target.closest("[data-line]");
    if (!row?.dataset.line) return;
    line = row.dataset.line;
    follow(row);
  });
  section.querySelector("select")?.addEventListener("change", ({ target }) => {
    for (const pane of section.querySelectorAll("[data-version]")) {
      pane.hidden = +pane.dataset.version !== target.selectedIndex;
    }
    follow(null);
  });
}
