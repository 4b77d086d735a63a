// The maps of a page, which move together, and their controls.
const picker = document.getElementById("colour-by"), streetsButton = document.getElementById("streets");
let colours = [PLAIN], pending = false, showsStreets = false;

const layers = [...document.querySelectorAll(".map")].map((box, index) => {
  const [backdrop, canvas, overlay, locator] = box.querySelectorAll("canvas");
  const [bar, counted, position] = box.querySelectorAll(".scale, .in-view, .position");
  return { ...unpackLayer(data.layers[index]), backdrop, canvas, overlay, locator, bar, counted, position };
});

function paint(layer) {
  const sight = sightOf(layer.canvas);
  if (!sight.scale) return;
  const [behind, pen, over] = [layer.backdrop, layer.canvas, layer.overlay].map((canvas) => penFor(canvas, sight));
  if (showsStreets) paintStreets(behind, sight, repaint, () => tellOfStreets("Some of the street map did not load."));
  paintPublicLayers(behind, sight);
  paintFeatures(pen, { ...sight, isOverStreets: showsStreets }, layer, colours);
  paintGraticule(over, sight);
  paintPlaces(over, sight);
  paintLocator(layer, sight);
  showScale(layer.bar, sight);
  showPosition(layer);
  const counted = describeCount(layer, sight);
  if (layer.counted.textContent !== counted) layer.counted.textContent = counted;
}

// A small copy of the whole map, with a box around what is in view.
function paintLocator(layer, { left, right, bottom, top }) {
  if ((layer.locator.hidden = view.zoom <= 1)) return;
  const small = sightOf(layer.locator, whole), pen = penFor(layer.locator, small);
  if (layer.thumbnail?.width !== layer.locator.width) {
    const once = penFor((layer.thumbnail = document.createElement("canvas")), small);
    paintPublicLayers(once, small);
    paintFeatures(once, small, { ...layer, classOf: new Uint8Array(layer.count) }, [PLAIN]);
  }
  pen.drawImage(layer.thumbnail, 0, 0, small.width, small.height);
  const [width, height] = [right - left, top - bottom].map((steps) => Math.max(5, steps * small.scale));
  Object.assign(pen, { strokeStyle: "#c2310f", lineWidth: 2 });
  pen.strokeRect(small.px(view.x) - width / 2, small.py(view.y) - height / 2, width, height);
}

// Gives the coordinates of a pixel, counted from the canvas's centre, or else of the centre.
function showPosition(layer, pixel) {
  const { scale } = sightOf(layer.canvas), [across, down] = pixel ?? [0, 0];
  const x = view.x + across / scale, y = view.y - down / scale;
  const decimals = clamp(Math.ceil(-Math.log10(lonAt(1 / scale) - lonAt(0))), 1, 6);
  const where = `${degrees(latAt(y), "NS", decimals)}, ${degrees(lonAt(x), "EW", decimals)}`;
  layer.position.textContent = `${pixel ? "Pointer" : "Centre"}: ${where}${describeArea(layer, x, y, 8 / scale)}`;
}

function tellOfStreets(trouble = "") {
  document.getElementById("streets-note").textContent = showsStreets
    ? `${streets.credit}. ${trouble}`
    : `The street map is fetched from ${new URL(streets.host).host}, which then learns what place you are looking at.`;
}

function repaint() {
  if (!pending) requestAnimationFrame(() => ((pending = false), layers.forEach(paint)));
  pending = true;
}

function recolour() {
  const column = picker.selectedIndex - 1, legend = data.legends[column] ?? [], used = new Set();
  colours = column < 0 ? [PLAIN] : legend.map(([, colour]) => colour);
  for (const layer of layers) {
    layer.classOf = column < 0 ? new Uint8Array(layer.count) : unpack(layer.classes[column], Uint8Array);
    layer.classOf.forEach((shown) => used.add(shown));
  }
  const items = legend.filter((_, shown) => used.has(shown)).map(([label, colour]) => {
    const item = document.createElement("li");
    item.textContent = label;
    item.style.setProperty("--colour", colour);
    return item;
  });
  document.getElementById("legend").replaceChildren(...items);
  repaint();
}

// Zooms about a pixel, given from the canvas's centre, and then pans.
function move(canvas, factor, [aboutX, aboutY] = [0, 0], [byX, byY] = [0, 0]) {
  const before = sightOf(canvas).scale;
  view.zoom = clamp(view.zoom * factor, 0.25, MAX_ZOOM);
  const after = sightOf(canvas).scale;
  view.x = clamp(view.x + aboutX / before - (aboutX + byX) / after, 0, GRID);
  view.y = clamp(view.y - aboutY / before + (aboutY + byY) / after, 0, GRID);
  // Until it is zoomed in, a swipe over the map scrolls the page.
  for (const layer of layers) layer.canvas.style.touchAction = view.zoom > 1 ? "none" : "pan-y";
  repaint();
}

for (const layer of layers) {
  const { canvas } = layer, pointers = new Map();
  const at = (event) => [event.offsetX - canvas.clientWidth / 2, event.offsetY - canvas.clientHeight / 2];
  canvas.onpointerdown = (event) => {
    canvas.setPointerCapture(event.pointerId);
    pointers.set(event.pointerId, at(event));
    showPosition(layer, at(event));
  };
  canvas.onpointerleave = (event) => event.pointerType === "mouse" && showPosition(layer);
  canvas.onpointerup = canvas.onpointercancel = (event) => pointers.delete(event.pointerId);
  canvas.onpointermove = (event) => {
    const from = pointers.get(event.pointerId), to = at(event);
    if (!from) return showPosition(layer, to);
    pointers.set(event.pointerId, to);
    const other = [...pointers.values()].find((point) => point !== to);
    const spread = ([x, y]) => Math.hypot(x - other[0], y - other[1]) || 1;
    if (other) move(canvas, spread(to) / spread(from), other);
    else move(canvas, 1, from, [to[0] - from[0], to[1] - from[1]]);
  };
  canvas.ondblclick = (event) => move(canvas, 2, at(event));
  canvas.onwheel = (event) => {
    if (!event.ctrlKey && document.activeElement !== canvas) return;
    event.preventDefault();
    move(canvas, 2 ** clamp(-event.deltaY / 200, -1, 1), at(event));
  };
  canvas.onkeydown = (event) => {
    const by = { ArrowLeft: [60, 0], ArrowRight: [-60, 0], ArrowUp: [0, 60], ArrowDown: [0, -60] }[event.key];
    const factor = { "+": 2, "=": 2, "-": 0.5 }[event.key];
    if (event.ctrlKey || event.metaKey || !(by || factor)) return;
    event.preventDefault();
    move(canvas, factor ?? 1, [0, 0], by);
  };
  new ResizeObserver(repaint).observe(canvas);
}

const first = layers[0].canvas, goTo = (where) => (Object.assign(view, where), move(first, 1));
document.getElementById("zoom-in").onclick = () => move(first, 2);
document.getElementById("zoom-out").onclick = () => move(first, 0.5);
document.getElementById("zoom-reset").onclick = () => goTo(whole);
document.addEventListener("click", ({ target }) => {
  const place = places[target.dataset.place];
  if (!place) return;
  const all = sightOf(first, whole);
  goTo({ x: place.x, y: place.y, zoom: (all.right - all.left) / (4 * place.side) });
  first.scrollIntoView({ block: "center" });
});
document.querySelectorAll("#public-layers li").forEach((item, index) => {
  item.style.setProperty("--colour", PUBLIC_COLOURS[index % PUBLIC_COLOURS.length]);
});
if (streetsButton) {
  streetsButton.onclick = () => {
    streetsButton.setAttribute("aria-pressed", (showsStreets = !showsStreets));
    tiles.clear();
    tellOfStreets();
    repaint();
  };
  tellOfStreets();
}
picker.onchange = recolour;
matchMedia("print").onchange = () => layers.forEach(paint);
recolour();
