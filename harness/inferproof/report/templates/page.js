// The page reads whole without this. It adds the copy buttons and the filters, and opens what a link points into.
const all = selector => [...document.querySelectorAll(selector)];

async function copy(text) {
  if (navigator.clipboard) return navigator.clipboard.writeText(text);
  // A page that is served over plain HTTP has no clipboard API.
  document.addEventListener("copy", event => {
    event.clipboardData.setData("text/plain", text);
    event.preventDefault();
  }, {once: true});
  if (!document.execCommand("copy")) throw new Error("refused");
}

// A bug report ends with its finding's raw bytes, as indented code.
function textOf(source) {
  const raw = source.matches("textarea") ? source.closest("article").querySelectorAll(":scope > .raw > :is(h4, pre)") : [];
  const parts = [...raw].map(one => one.matches("pre") ? one.textContent.replace(/^/gm, "    ") : one.textContent);
  return [source.textContent, ...parts].join("\n\n");
}

for (const button of all(".copyable button")) {
  const source = button.closest(".copyable").querySelector("pre, textarea"), words = button.textContent;
  button.hidden = false;
  button.ariaLive = "polite";
  button.onclick = async () => {
    button.textContent = await copy(textOf(source)).then(() => "Copied", () => "Not copied: select the text");
    setTimeout(() => button.textContent = words, 2500);
  };
}

const filters = document.querySelector(".filters");
function filter() {
  const wanted = all(".filters select").map(one => one.value).filter(Boolean);
  for (const one of all("[data-facets]")) one.hidden = !wanted.every(token => one.dataset.facets.split(" ").includes(token));
  filters.querySelector("output").value = `${all(".index [data-facets]:not([hidden])").length} of ${all(".index [data-facets]").length} shown`;
}
if (filters) {
  filters.hidden = false;
  filters.onchange = filter;
  filter();
}

function reveal(hash) {
  const target = document.getElementById(hash.slice(1));
  if (target?.closest("[data-facets][hidden]")) {
    filters.reset();
    filter();
  }
  for (let one = target; one; one = one.parentElement) if (one.tagName === "DETAILS") one.open = true;
}
addEventListener("click", event => reveal(event.target.closest("a")?.hash ?? ""));
addEventListener("hashchange", () => reveal(location.hash));
reveal(location.hash);
