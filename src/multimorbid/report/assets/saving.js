// Saving a figure and its numbers, and copying the methods.

function download(name, content) {
  const link = element("a", { href: URL.createObjectURL(content), download: name });
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 60_000);
}

async function asPng(svg) {
  const SCALE = 3;
  const picture = element("img", { src: `data:image/svg+xml,${encodeURIComponent(svg)}` });
  await picture.decode();
  const canvas = element("canvas", { width: SCALE * picture.width, height: SCALE * picture.height });
  canvas.getContext("2d").drawImage(picture, 0, 0, canvas.width, canvas.height);
  return new Promise((resolve) => canvas.toBlob(resolve));
}

function offerToSave(figure) {
  const svg = () => new XMLSerializer().serializeToString(figure.querySelector(".canvas > svg"));
  const formats = {
    svg: () => new Blob([svg()], { type: "image/svg+xml" }),
    png: () => asPng(svg()),
    csv: () => new Blob([embedded(".numbers", figure)], { type: "text/csv" }),
  };
  const buttons = Object.entries(formats).map(([ending, content]) =>
    element("button", { onclick: async () => download(`${figure.id}.${ending}`, await content()) }, ending.toUpperCase()),
  );
  figure.append(element("div", { className: "save" }, "Save", ...buttons));
}

function offerToCopy(methods) {
  const paragraphs = all(":scope > p", methods).map((paragraph) => paragraph.textContent);
  const references = all(".references li", methods).map((reference, place) => `[${place + 1}] ${reference.textContent}`);
  const text = [...paragraphs, ...references].join("\n\n");
  const status = element("output");
  async function copy() {
    try {
      await navigator.clipboard.writeText(text);
      status.value = "Copied";
    } catch {
      download("methods.txt", new Blob([text], { type: "text/plain" }));
      status.value = "The clipboard is blocked, so they were saved as methods.txt";
    }
  }
  const button = element("button", { onclick: copy }, "Copy with references");
  methods.querySelector("h2").after(element("div", { className: "save" }, button, status));
}

all("figure > .numbers").forEach((numbers) => offerToSave(numbers.parentElement));
all("#methods").forEach(offerToCopy);
