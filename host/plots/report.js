"use strict";
const hint = document.getElementById("hint");
for (const title of document.querySelectorAll("svg title")) {
  title.parentNode.dataset.hint = title.textContent;
  title.remove();
}
document.addEventListener("pointermove", (event) => {
  const text = event.target.dataset?.hint;
  hint.hidden = !text;
  if (!text) return;
  hint.textContent = text;
  hint.style.left = `${Math.max(0, Math.min(event.clientX + 12, innerWidth - hint.offsetWidth - 20))}px`;
  hint.style.top = `${event.clientY + 14}px`;
});

for (const cube of document.querySelectorAll(".cube")) {
  const numbers = (text) => text?.split(" ").map(Number);
  let [left, top, radius, yaw, pitch] = numbers(cube.dataset.camera);
  const parts = Array.from(cube.querySelectorAll("[data-at]"), (node) => ({
    node, at: numbers(node.dataset.at), to: numbers(node.dataset.to), shape: node.getAttribute("d")?.replace(/^M[^m]*/, ""),
  }));
  const spot = ([x, y, z]) => [
    left + radius * (x * Math.cos(yaw) - y * Math.sin(yaw)),
    top - radius * (z * Math.cos(pitch) + (x * Math.sin(yaw) + y * Math.cos(yaw)) * Math.sin(pitch)),
  ];
  const turn = (across, down) => {
    yaw += across / 120;
    pitch = Math.max(-1.5, Math.min(1.5, pitch + down / 120));
    for (const {node, at, to, shape} of parts) {
      const [x, y] = spot(at), [x2, y2] = to ? spot(to) : [];
      const attributes = shape ? {d: `M${x} ${y}${shape}`} : to ? {x1: x, y1: y, x2, y2} : {x, y};
      for (const name in attributes) node.setAttribute(name, attributes[name]);
    }
  };
  const picture = cube.ownerSVGElement;
  picture.classList.add("turns");
  picture.tabIndex = 0;
  let last = null;
  picture.addEventListener("pointerdown", (event) => (last = event));
  addEventListener("pointerup", () => (last = null));
  addEventListener("pointermove", (event) => {
    if (!last) return;
    turn(event.clientX - last.clientX, event.clientY - last.clientY);
    last = event;
  });
  picture.addEventListener("keydown", (event) => {
    const step = {ArrowLeft: [-12, 0], ArrowRight: [12, 0], ArrowUp: [0, -12], ArrowDown: [0, 12]}[event.key];
    if (!step) return;
    event.preventDefault();
    turn(...step);
  });
}
