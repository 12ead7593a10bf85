// Builds elements. Strings become text nodes, so that nothing in a report is ever read as markup.

// Children that are null, undefined, false or "" are left out.
function fill(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children.flat().filter((child) => child || child === 0));
  return node;
}

export const html = (tag, className, ...children) =>
  fill(document.createElement(tag), className ? { class: className } : {}, children);

export const svg = (tag, attributes, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

// Leaves an unchanged element alone, which keeps a selection and spares screen readers a repeat.
export function show(id, ...children) {
  const target = document.getElementById(id);
  const next = fill(target.cloneNode(), {}, children);
  if (!next.isEqualNode(target)) target.replaceChildren(...next.childNodes);
}

export const fact = (label, ...value) => html("div", "", html("dt", "", label), html("dd", "", ...value));

// Each cell carries its heading, which the narrow layout shows beside it.
export function table(headings, rows) {
  const cell = (content, i) => fill(html("td", "", content), { "data-heading": headings[i] }, []);
  return html("table", "",
    html("thead", "", html("tr", "", headings.map((heading) => html("th", "", heading)))),
    html("tbody", "", rows.map((row) => html("tr", "", row.map(cell)))));
}
