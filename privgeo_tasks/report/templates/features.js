// A layer's dots or shapes: how they are drawn, and how many are in view.
const PLAIN = "#1d5c8f", PASSES = 7, LARGEST_CIRCLE_PX = 16;
const MEAN_ERROR_SIGMAS = Math.sqrt(2 / Math.PI);
const fullest = data.layers.flatMap(({ areas }) => areas ?? []).reduce((most, [, rows]) => Math.max(most, rows), 1);

// Each feature is counted at a dot, or at the mean of the vertices of its first path.
function unpackLayer(packed) {
  const layer = { ...packed, xy: unpack(packed.xy, Uint16Array), shapes: null };
  if (layer.kind !== "dots") {
    const owners = unpack(layer.featureOfPath, Uint32Array), sizes = unpack(layer.pathSizes, Uint32Array);
    const vertices = layer.xy, shapes = (layer.shapes = []);
    layer.xy = new Float32Array(2 * (owners.at(-1) + 1));
    trace(vertices, layer.pathSizes, (path, at) => {
      const feature = owners[path];
      if (shapes[feature]) {
        if (layer.kind === "polygons") shapes[feature].closePath();
        return shapes[feature];
      }
      for (let n = 0; n < 2 * sizes[path]; n++) layer.xy[2 * feature + (n % 2)] += vertices[at + n] / sizes[path];
      return (shapes[feature] = new Path2D());
    });
    if (layer.kind === "polygons") shapes.forEach((shape) => shape.closePath());
  }
  layer.count = layer.xy.length / 2;
  return layer;
}

function paintFeatures(pen, sight, layer, colours) {
  if (layer.shapes) onGrid(pen, sight, () => paintShapes(pen, sight, layer, colours));
  else paintDots(pen, sight, layer, colours);
}

function paintDots(pen, { width, height, zoom, px, py }, { xy, count, classOf, areas }, colours) {
  const usual = clamp(0.2 * Math.sqrt(((width * height) / count) * zoom), 0.55, 4);
  const largest = Math.min(LARGEST_CIRCLE_PX, 4 * usual);
  pen.globalAlpha = colours.length > 1 ? 0.85 : clamp(0.3 + usual / 6, 0, 0.8);
  // Classes take turns, so that none covers the others.
  for (let pass = 0; pass < PASSES; pass++) {
    colours.forEach((colour, shown) => {
      pen.fillStyle = colour;
      for (let dot = pass; dot < count; dot += PASSES) {
        if (classOf[dot] !== shown) continue;
        const x = px(xy[2 * dot]), y = py(xy[2 * dot + 1]);
        const radius = areas ? Math.max(1, largest * Math.sqrt(areas[dot][1] / fullest)) : usual;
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

function paintShapes(pen, { width, zoom, scale, isOverStreets }, { shapes, kind, classOf }, colours) {
  const roomPx = (width * zoom) / Math.sqrt(shapes.length), isPlain = colours.length === 1;
  pen.globalAlpha = kind === "lines" ? 1 : isOverStreets ? 0.55 : 0.95;
  pen.lineWidth = (kind === "lines" ? clamp(roomPx / 10, 0.6, 2.5) : clamp(roomPx / 50, 0.15, 1)) / scale;
  shapes.forEach((shape, feature) => {
    const colour = colours[classOf[feature]];
    pen.strokeStyle = kind === "lines" || isPlain ? colour : "#17212b";
    pen.fillStyle = isPlain ? "#b9d2e6" : colour;
    if (kind === "polygons") pen.fill(shape, "evenodd");
    pen.stroke(shape);
  });
}

// The typical error that the release's noise gives a count, from its table at powers of two.
function noiseError(points) {
  const power = Math.min(Math.log2(Math.max(points, 1)), data.countErrors.length - 1.001), below = Math.floor(power);
  return data.countErrors[below] * (data.countErrors[below + 1] / data.countErrors[below]) ** (power - below);
}

function describeCount({ xy, count, rows, areas, shapes }, { left, right, bottom, top }) {
  const about = (number, digits) => Math.round(+number.toPrecision(digits)).toLocaleString("en");
  let seen = 0, rowsSeen = 0;
  for (let at = 0; at < count; at++) {
    const x = xy[2 * at], y = xy[2 * at + 1];
    if (x < left || x > right || y < bottom || y > top) continue;
    seen++;
    rowsSeen += areas ? areas[at][1] : rows / count;
  }
  if (areas) return `${about(rowsSeen, 15)} rows in the ${about(seen, 15)} areas whose middles are in view.`;
  const noun = shapes ? "features" : "points", each = rows / count;
  const sampling = MEAN_ERROR_SIGMAS * Math.sqrt(Math.max(seen, 1) * each * (each - 1) * (1 - seen / count));
  const error = Math.hypot(sampling, data.countErrors ? noiseError(rowsSeen) : 0);
  if (!error) return `${about(rowsSeen, 15)} ${noun} in view.`;
  if (!seen) return `No ${noun} are drawn here. A few real records may still lie in view.`;
  const sample = each > 1 ? ` The ${about(seen, 15)} dots are a sample of them.` : "";
  return `About ${about(rowsSeen, 3)} ${noun} in view, off by about ${about(Math.max(error, 1), 2)}.${sample}`;
}

// The name and count of the area at a place on the grid, if the layer is of areas.
function describeArea({ areas, shapes, xy, canvas }, x, y, reach) {
  const pen = areas && canvas.getContext("2d");
  if (!pen) return "";
  pen.resetTransform();
  const isHere = (_, at) =>
    shapes ? shapes[at] && pen.isPointInPath(shapes[at], x, y, "evenodd") : Math.hypot(xy[2 * at] - x, xy[2 * at + 1] - y) < reach;
  const area = areas.find(isHere);
  return area ? ` · ${area[0]}: ${area[1].toLocaleString("en")} rows` : "";
}
