"use strict";
(() => {
  const data = JSON.parse(document.getElementById("map-data").textContent);
  const picker = document.getElementById("colour-by");
  const PLAIN = "#1d5c8f", MAX_ZOOM = 256, PASSES = 7;
  const unpack = (text, Type) => new Type(Uint8Array.from(atob(text), (letter) => letter.charCodeAt(0)).buffer);
  const clamp = (value, low, high) => Math.min(high, Math.max(low, value));

  const [west, south, east, north] = data.view;
  const whole = { x: (west + east) / 2, y: (south + north) / 2, zoom: 1 };
  let view = { ...whole }, colours = [PLAIN], pending = false;

  const layers = [...document.querySelectorAll(".map canvas")].map((canvas, index) => {
    const layer = { ...data.layers[index], canvas };
    layer.xy = unpack(layer.xy, Uint16Array);
    layer.shapes = layer.kind === "dots" ? null : shapesOf(layer);
    layer.count = layer.shapes ? layer.shapes.length : layer.xy.length / 2;
    return layer;
  });

  function shapesOf({ xy, kind, pathSizes, featureOfPath }) {
    const owners = unpack(featureOfPath, Uint32Array), shapes = [];
    let at = 0;
    unpack(pathSizes, Uint32Array).forEach((size, path) => {
      const shape = (shapes[owners[path]] ??= new Path2D());
      shape.moveTo(xy[at], xy[at + 1]);
      for (const end = at + 2 * size; at < end; at += 2) shape.lineTo(xy[at], xy[at + 1]);
      if (kind === "polygons") shape.closePath();
    });
    return shapes;
  }

  function pixelsPerStep(canvas) {
    const fit = Math.min(canvas.clientWidth / (east - west || 1), canvas.clientHeight / (north - south || 1));
    return 0.92 * fit * view.zoom;
  }

  function paint(layer) {
    const { canvas } = layer, width = canvas.clientWidth, height = canvas.clientHeight;
    const sharpness = Math.max(2, devicePixelRatio), scale = pixelsPerStep(canvas);
    canvas.width = width * sharpness;
    canvas.height = height * sharpness;
    const pen = canvas.getContext("2d"), left = width / 2 - view.x * scale, bottom = height / 2 + view.y * scale;
    pen.scale(sharpness, sharpness);
    (layer.shapes ? paintShapes : paintDots)(pen, layer, scale, left, bottom);

    const roomM = (width / 4 / scale) * data.metresPerStep, power = 10 ** Math.floor(Math.log10(roomM));
    const barM = power * [5, 2, 1].find((step) => step * power <= roomM), bar = canvas.nextElementSibling;
    bar.style.width = `${((barM / data.metresPerStep) * scale * 100) / width}%`;
    bar.textContent = barM < 1000 ? `${+barM.toPrecision(1)} m` : `${barM / 1000} km`;
  }

  function paintDots(pen, { xy, count, classOf, canvas }, scale, left, bottom) {
    const width = canvas.clientWidth, height = canvas.clientHeight;
    const radius = clamp(0.2 * Math.sqrt(((width * height) / count) * view.zoom), 0.55, 4);
    pen.globalAlpha = colours.length > 1 ? 0.85 : clamp(0.3 + radius / 6, 0, 0.8);
    // Classes take turns, so that none covers the others.
    for (let pass = 0; pass < PASSES; pass++) {
      colours.forEach((colour, shown) => {
        pen.fillStyle = colour;
        for (let dot = pass; dot < count; dot += PASSES) {
          if (classOf[dot] !== shown) continue;
          const x = left + xy[2 * dot] * scale, y = bottom - xy[2 * dot + 1] * scale;
          if (x < -radius || y < -radius || x > width + radius || y > height + radius) continue;
          if (radius < 1.5) pen.fillRect(x - radius, y - radius, 2 * radius, 2 * radius);
          else {
            pen.beginPath();
            pen.arc(x, y, radius, 0, 2 * Math.PI);
            pen.fill();
          }
        }
      });
    }
  }

  function paintShapes(pen, { shapes, kind, classOf, canvas }, scale, left, bottom) {
    const roomPx = (canvas.clientWidth * view.zoom) / Math.sqrt(shapes.length), isPlain = colours.length === 1;
    pen.transform(scale, 0, 0, -scale, left, bottom);
    pen.globalAlpha = kind === "lines" ? 1 : 0.85;
    pen.lineJoin = pen.lineCap = "round";
    pen.lineWidth = (kind === "lines" ? clamp(roomPx / 10, 0.6, 2.5) : clamp(roomPx / 50, 0.15, 1)) / scale;
    shapes.forEach((shape, feature) => {
      const colour = colours[classOf[feature]];
      pen.strokeStyle = kind === "lines" || isPlain ? colour : "#17212b";
      pen.fillStyle = isPlain ? "#b9d2e6" : colour;
      if (kind === "polygons") pen.fill(shape, "evenodd");
      pen.stroke(shape);
    });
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
    const before = pixelsPerStep(canvas);
    view.zoom = clamp(view.zoom * factor, 0.5, MAX_ZOOM);
    const after = pixelsPerStep(canvas);
    view.x = clamp(view.x + aboutX / before - (aboutX + byX) / after, 0, 65535);
    view.y = clamp(view.y - aboutY / before + (aboutY + byY) / after, 0, 65535);
    // Until it is zoomed in, a swipe over the map scrolls the page.
    for (const layer of layers) layer.canvas.style.touchAction = view.zoom > 1 ? "none" : "pan-y";
    repaint();
  }

  for (const { canvas } of layers) {
    const pointers = new Map();
    const at = (event) => [event.offsetX - canvas.clientWidth / 2, event.offsetY - canvas.clientHeight / 2];
    canvas.onpointerdown = (event) => {
      canvas.setPointerCapture(event.pointerId);
      pointers.set(event.pointerId, at(event));
    };
    canvas.onpointerup = canvas.onpointercancel = (event) => pointers.delete(event.pointerId);
    canvas.onpointermove = (event) => {
      const from = pointers.get(event.pointerId), to = at(event);
      if (!from) return;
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
  const first = layers[0].canvas;
  document.getElementById("zoom-in").onclick = () => move(first, 2);
  document.getElementById("zoom-out").onclick = () => move(first, 0.5);
  document.getElementById("zoom-reset").onclick = () => ((view = { ...whole }), move(first, 1));
  picker.onchange = recolour;
  matchMedia("print").onchange = () => layers.forEach(paint);
  recolour();
})();
