// Applies {steps} to {frames}, from standard input, with Grafana's own library.
const { window } = new (require("jsdom").JSDOM)("", { url: "http://127.0.0.1" });
Object.assign(globalThis, { window, document: window.document, navigator: window.navigator });
const grafana = require("@grafana/data");

const transformers = new Set(Object.values(grafana.standardTransformers));
grafana.standardTransformersRegistry.setInit(() =>
  [...transformers].map((t) => ({ id: t.id, name: t.name, transformation: async () => t })),
);

const toFrame = (rows) =>
  grafana.toDataFrame({
    fields: Object.keys(rows[0]).map((name) => ({
      name,
      values: rows.map((row) => row[name]),
      config: name === "Time" ? {} : { displayNameFromDS: name },
    })),
  });
const toRows = ({ fields, length }) =>
  Array.from({ length }, (_, n) => Object.fromEntries(fields.map((f) => [f.name, f.values[n] ?? null])));

const { steps, frames } = JSON.parse(require("fs").readFileSync(0, "utf8"));
grafana
  .transformDataFrame(steps, frames.map(toFrame))
  .subscribe((result) => console.log(JSON.stringify(result.map(toRows))));
