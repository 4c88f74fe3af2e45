// The page is described afresh on each refresh, and the document is patched to match.
// Elements stay in place, so typing, focus, selection and playing sound survive.
// Strings only ever become text nodes or attribute values, never markup.

const SVG = "http://www.w3.org/2000/svg";
const descriptions = new WeakMap();

/**
 * Describes an element, as in h("a.button", { href }, "Open"). The props may be left out.
 * Besides attributes they hold handlers (`onclick`), a `key` that identifies the element among
 * its siblings, and `paint`, which is called with the element after each patch.
 * A child that is null or false keeps its place, so that its siblings keep theirs.
 */
export function h(selector, ...rest) {
  const hasProps = rest[0]?.constructor === Object;
  const { key, paint, ...props } = hasProps ? rest.shift() : {};
  const [tag, ...classes] = selector.split(".");
  props.class = [...classes, props.class].filter(Boolean).join(" ") || null;
  return new Description(tag, key, paint, props, rest);
}

class Description {
  constructor(tag, key, paint, props, children) {
    Object.assign(this, { tag, key, paint, props, children });
  }
}

export function patch(parent, children) {
  const identity = (description, place) => `${description.tag} ${description.key ?? `#${place}`}`;
  const wanted = new Map();
  children.forEach((child, place) => {
    [child].flat(Infinity).forEach((each, index) => {
      if (each == null || each === false || each === "") return;
      const description = each instanceof Description ? each : { text: String(each) };
      wanted.set(identity(description, `${place}.${index}`), description);
    });
  });

  const present = new Map();
  for (const node of [...parent.childNodes]) {
    const { id } = descriptions.get(node);
    if (wanted.has(id)) present.set(id, node);
    else node.remove();
  }

  let next = parent.firstChild;
  for (const [id, description] of wanted) {
    const node = present.get(id) ?? create(parent, description);
    if (node === next) next = next.nextSibling;
    else parent.insertBefore(node, next);
    update(node, description, descriptions.get(node)?.props ?? {});
    descriptions.set(node, { id, props: description.props });
  }
}

function create(parent, { tag }) {
  if (!tag) return document.createTextNode("");
  return tag === "svg" || parent.namespaceURI === SVG
    ? document.createElementNS(SVG, tag)
    : document.createElement(tag);
}

function update(node, { text, props, children, paint }, before) {
  if (text !== undefined) {
    if (node.data !== text) node.data = text;
    return;
  }
  for (const name of Object.keys({ ...before, ...props })) {
    const value = props[name];
    if (value === before[name]) continue;
    if (name.startsWith("on")) node[name] = value;
    else if (value == null || value === false) node.removeAttribute(name);
    else node.setAttribute(name, value === true ? "" : value);
  }
  patch(node, children);
  paint?.(node);
}

/** Asks for the page to be described again, after a change of what the user has chosen. */
export function redraw() {
  dispatchEvent(new Event("redraw"));
}
