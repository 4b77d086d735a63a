// The part of the map that is in view, and the ways between the grid, pixels and degrees.
const data = JSON.parse(document.getElementById("map-data").textContent);
const EARTH_RADIUS_M = 6378137, DEGREE = Math.PI / 180, GRID = 65535, MAX_ZOOM = 256;
const unpack = (text, Type) => new Type(Uint8Array.from(atob(text), (letter) => letter.charCodeAt(0)).buffer);
const clamp = (value, low, high) => Math.min(high, Math.max(low, value));
const roundStep = (atMost) => [5, 2, 1].map((n) => n * 10 ** Math.floor(Math.log10(atMost))).find((n) => n <= atMost);

const [west, south, east, north] = data.view;
const whole = { x: (west + east) / 2, y: (south + north) / 2, zoom: 1 };
const view = { ...whole };

const lonAt = (x) => (data.origin[0] + x * data.step) / EARTH_RADIUS_M / DEGREE;
const latAt = (y) => Math.atan(Math.sinh((data.origin[1] + y * data.step) / EARTH_RADIUS_M)) / DEGREE;
const xAt = (lon) => (lon * DEGREE * EARTH_RADIUS_M - data.origin[0]) / data.step;
const yAt = (lat) => (Math.asinh(Math.tan(lat * DEGREE)) * EARTH_RADIUS_M - data.origin[1]) / data.step;
const nearestLon = (lon, to) => lon + 360 * Math.round((to - lon) / 360);
const metresPerStep = (y) => data.step * Math.cos(latAt(y) * DEGREE);

function degrees(angle, letters, decimals) {
  const signed = nearestLon(angle, 0);
  return `${Math.abs(signed).toFixed(decimals)}°${letters[+(signed < 0)]}`;
}

// How a canvas shows a view: its pixels for each step, and the grid's x and y at its edges.
function sightOf(canvas, { x, y, zoom } = view) {
  const width = canvas.clientWidth, height = canvas.clientHeight;
  const scale = 0.92 * zoom * Math.min(width / (east - west || GRID), height / (north - south || GRID));
  const across = width / 2 / scale, up = height / 2 / scale;
  return {
    width, height, scale, zoom, left: x - across, right: x + across, bottom: y - up, top: y + up,
    px: (at) => (at - x + across) * scale,
    py: (at) => (y + up - at) * scale,
  };
}

// Clears a canvas, and returns a pen that draws on it in pixels.
function penFor(canvas, { width, height }) {
  const sharpness = Math.max(2, devicePixelRatio), pen = canvas.getContext("2d");
  canvas.width = width * sharpness;
  canvas.height = height * sharpness;
  pen.scale(sharpness, sharpness);
  pen.lineJoin = pen.lineCap = "round";
  return pen;
}

function onGrid(pen, sight, draw) {
  pen.save();
  pen.transform(sight.scale, 0, 0, -sight.scale, sight.px(0), sight.py(0));
  draw();
  pen.restore();
}

// Adds each run of vertices to the Path2D that `pathFor` gives for it. A run of one vertex is stroked as a dot.
function trace(xy, pathSizes, pathFor) {
  let at = 0;
  unpack(pathSizes, Uint32Array).forEach((size, index) => {
    const path = pathFor(index, at);
    path.moveTo(xy[at], xy[at + 1]);
    if (size === 1) path.lineTo(xy[at] + 0.01, xy[at + 1]);
    for (const end = at + 2 * size; at < end; at += 2) path.lineTo(xy[at], xy[at + 1]);
  });
}
