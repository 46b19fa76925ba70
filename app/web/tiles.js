// An image as the model reads it: on its grid of tiles.
import { counted, element } from "./elements.js";

const LONGEST_SIDE = 720;

function drawPicture(context, bitmap, plan) {
  const { width, height } = context.canvas;
  const scale = (plan.fit === "cropped" ? Math.max : Math.min)(width / plan.width, height / plan.height);
  const size = plan.fit === "stretched" ? [width, height] : [plan.width * scale, plan.height * scale];
  const place = [(width - size[0]) / 2, (height - size[1]) / 2, ...size];
  context.fillStyle = "#8a8580";
  context.fillRect(0, 0, width, height);
  context.fillStyle = "white";
  context.fillRect(...place);
  if (bitmap) context.drawImage(bitmap, ...place);
}

// `bitmap` is null for a format that the model reads and the browser does not.
export function drawGrid(bitmap, plan) {
  const columns = plan.grid_columns || 1;
  const rows = plan.grid_rows || 1;
  const side = Math.round(LONGEST_SIDE / Math.max(columns, rows));
  const canvas = element("canvas", { width: columns * side, height: rows * side, role: "img" });
  canvas.ariaLabel = `The image on a grid of ${columns} by ${rows} tiles`;
  const context = canvas.getContext("2d");
  context.imageSmoothingQuality = "high";
  drawPicture(context, bitmap, plan);
  context.strokeStyle = "#d9542f";
  context.lineWidth = Math.min(4, side / 16);
  for (let tile = 0; tile < columns * rows; tile++)
    context.strokeRect((tile % columns) * side, Math.floor(tile / columns) * side, side, side);
  return canvas;
}

export function describeGrid(plan) {
  const tiles = plan.tile_count > 1
    ? `${plan.grid_columns} × ${plan.grid_rows} tiles and an overview`
    : "in one piece";
  const pages = plan.pages > 1 ? [`the first of ${plan.pages} pages:`] : [];
  return [...pages, `${plan.width} × ${plan.height} pixels`, tiles, counted(plan.rows, "row")];
}
