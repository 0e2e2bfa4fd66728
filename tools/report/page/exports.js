// Saving a panel as a picture or as CSV.

// A picture is so many CSS pixels wide. Four dots for each make 450 dpi across a page of 7 inches.
const pictureWidth = 800;
const dotsPerPixel = 4;

function download(panel, extension, blob) {
  const name = `${data.title} ${panel.title}`.toLowerCase().replace(/[^\p{L}\p{N}]+/gu, "_").slice(-100);
  const link = element("a", { href: URL.createObjectURL(blob), download: `${name}.${extension}` });
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 60000);
}

// A spreadsheet would run text that begins like a formula, unless an apostrophe comes first.
function csvCell(value) {
  if (isMissing(value)) return "";
  const text = /^[=+\-@\t\r]/.test(value) && Number.isNaN(Number(value)) ? `'${value}` : String(value);
  return /[,;"\r\n\t]/.test(text) ? `"${text.replaceAll('"', '""')}"` : text;
}

const csvTitle = (title, format) => (format?.unit ? `${title} (${format.unit})` : title);

// `lines` gives the titles, and then the rows. Without a byte-order mark, spreadsheets do not take the text for UTF-8.
function offerCsv(panel, lines) {
  const text = () => lines().map((line) => `${line.map(csvCell).join(",")}\n`).join("");
  panel.tools.append(button("CSV", `Save the numbers of ${panel.title}`, () => download(panel, "csv", new Blob(["\ufeff", text()], { type: "text/csv" }))));
}

// A white canvas with the resolution for print, and its context in CSS pixels.
function paper(height) {
  const canvas = element("canvas", { width: pictureWidth * dotsPerPixel, height: Math.ceil(height * dotsPerPixel) });
  const context = canvas.getContext("2d");
  context.scale(dotsPerPixel, dotsPerPixel);
  Object.assign(context, { fillStyle: inks.light.paper, font: `12px ${fontFamily}`, textBaseline: "middle" });
  context.fillRect(0, 0, pictureWidth, Math.ceil(height));
  return context;
}

const mostLegendEntries = 12;

// The picture with a legend below it. Each entry is [colour, text].
function withLegend(picture, entries) {
  const [margin, lineHeight, mark, gap, longestText] = [10, 18, 14, 16, 36];
  const measurer = paper(1);
  const top = picture.height / dotsPerPixel;
  let [x, y] = [pictureWidth, top - lineHeight / 2];
  const placed = entries.map(([colour, name]) => {
    const text = shortened(name, longestText);
    const width = mark + measurer.measureText(text).width + gap;
    if (x + width > pictureWidth) [x, y] = [margin, y + lineHeight];
    x += width;
    return { colour, text, left: x - width, middle: y };
  });
  const context = paper(y + lineHeight);
  context.drawImage(picture, 0, 0, pictureWidth, top);
  for (const { colour, text, left, middle } of placed) {
    context.fillStyle = colour;
    context.fillRect(left, middle - 5, 10, 10);
    context.fillStyle = inks.light.text;
    context.fillText(text, left + mark, middle, pictureWidth - left - mark);
  }
  return context.canvas;
}

// `picture` draws a new canvas. On paper that also stands in for the panel's own drawing, which has the screen's size.
function offerPicture(panel, picture) {
  panel.tools.append(button("PNG", `Save a picture of ${panel.title}`, () => picture().toBlob((blob) => download(panel, "png", blob))));
  const printed = panel.node.appendChild(element("div", { className: "printed" }));
  addEventListener("beforeprint", () => printed.replaceChildren(picture()));
  addEventListener("afterprint", () => printed.replaceChildren());
}
