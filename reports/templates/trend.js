// Without scripts the browser shows each <title> itself, after a pause. This shows it at once.
const tip = document.getElementById("tip");
for (const title of document.querySelectorAll("rect > title")) {
  title.parentNode.dataset.tip = title.textContent;
  title.remove();
}
for (const kind of ["pointermove", "pointerdown"]) {
  document.addEventListener(kind, (event) => {
    const text = event.target.dataset?.tip;
    tip.hidden = !text;
    if (!text) return;
    tip.textContent = text;
    const fitsRight = event.clientX + 14 + tip.offsetWidth < document.documentElement.clientWidth;
    tip.style.left = `${fitsRight ? event.clientX + 14 : event.clientX - 14 - tip.offsetWidth}px`;
    tip.style.top = `${Math.max(event.clientY - tip.offsetHeight - 10, 0)}px`;
  });
}
