// The OpenAPI document is open to anyone, so it names no real id. Its examples get theirs here, with the reader's key.

import { access, get, search } from "./api.js";

/** Return the served model's ids by the example ids that they replace. It is empty until the key is given. */
async function ownIds() {
  const some = (route) => search(route, "", 3).catch(() => []);
  const [items, users] = await Promise.all([some("items"), some("users")]);
  const forItems = ["teapot", "mug", "saucer"].map((name, place) => [name, items[place % items.length]?.item_id]);
  return new Map([...forItems, ["ann", users[0]?.user_id]]);
}

async function show() {
  const [generic, ids] = await Promise.all([get("openapi.json"), ownIds()]);
  const spec = JSON.parse(JSON.stringify(generic), (_, value) => ids.get(value) ?? value);
  for (const parameter of Object.values(spec.paths).flatMap((path) => path.get?.parameters ?? [])) {
    parameter.example ??= ids.get({ user: "ann", item: "teapot" }[parameter.name]);
  }
  // Only the browser knows the prefix that a proxy has added.
  spec.servers = [{ url: new URL(".", location).href.slice(0, -1) }];
  const domNode = document.createElement("div");
  document.body.replaceChildren(domNode);
  const authorize = () => (schemes) => {
    access.key = schemes.HTTPBearer.value.trim();
    show();
  };
  const takeKey = () => ({ statePlugins: { auth: { wrapActions: { authorizeWithPersistOption: authorize } } } });
  const ui = SwaggerUIBundle({ domNode, spec, plugins: [takeKey], defaultModelsExpandDepth: -1, syntaxHighlight: false });
  if (access.key) ui.preauthorizeApiKey("HTTPBearer", access.key);
}

show().catch((error) => document.body.replaceChildren(error.message));
