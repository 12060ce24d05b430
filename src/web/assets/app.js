// What the pages do beyond forms and links. Only passkeys need it.

/** Shows the server's answer to the latest input, once typing pauses. An earlier request gives way to a later one. */
function whileTyping(field, pause, request, show) {
  let timer;
  let running;
  field.addEventListener("input", () => {
    clearTimeout(timer);
    running?.abort();
    timer = setTimeout(async () => {
      running = new AbortController();
      try {
        const response = await request(running.signal);
        const isAnswer = response.ok && !response.redirected;
        show(isAnswer ? await response.text() : '<p class="trouble">That was refused. You may have to sign in again.</p>');
      } catch (error) {
        if (error.name !== "AbortError") show('<p class="trouble">The server cannot be reached.</p>');
      }
    }, pause);
  });
}

function searchAsYouType(query) {
  const [found, shown] = ["found", "shown"].map((id) => document.getElementById(id));
  const request = (signal) => fetch(`/search?${new URLSearchParams({ q: query.value, typing: 1 })}`, { signal });
  whileTyping(query, 80, request, (html) => {
    shown.hidden = query.value.trim() !== "";
    found.innerHTML = shown.hidden ? html : "";
  });
  document.addEventListener("keydown", (event) => {
    const stops = [query, ...(shown.hidden ? found : shown).querySelectorAll(".hits a")];
    const at = stops.indexOf(document.activeElement);
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    const next = event.key === "/" && at !== 0 ? query : at >= 0 && stops[at + step];
    if (next) {
      event.preventDefault();
      next.focus();
    }
  });
}

/** The draft outlasts a reload and a lapsed sign-in, with the version that it began from. */
function edit(form) {
  const { text, version, path } = form.elements;
  const key = `draft ${version ? path.value : ""}`;
  const state = () => JSON.stringify({ text: text.value, version: version?.value, path: path.value });
  const [opened, kept] = [state(), sessionStorage.getItem(key)];
  const restored = document.getElementById("restored");
  const request = (signal) => fetch("/preview", { method: "POST", body: new URLSearchParams(new FormData(form)), signal });
  whileTyping(form, 150, request, (html) => {
    document.getElementById("preview").innerHTML = html;
  });
  const load = (stored) => {
    for (const [name, value] of Object.entries(JSON.parse(stored))) form.elements[name].value = value;
    form.dispatchEvent(new Event("input"));
  };
  if (kept && JSON.parse(kept).text !== text.value && !("refused" in form.dataset)) {
    load(kept);
    restored.hidden = false;
  }
  restored.querySelector("button").addEventListener("click", () => {
    load(opened);
    sessionStorage.removeItem(key);
    restored.hidden = true;
  });

  let isSaving = false;
  addEventListener("pageshow", () => {
    isSaving = false;
  });
  addEventListener("beforeunload", (event) => {
    if (!isSaving && (state() !== opened || "refused" in form.dataset)) event.preventDefault();
  });
  form.addEventListener("input", () => sessionStorage.setItem(key, state()));
  form.addEventListener("submit", () => {
    isSaving = true;
    sessionStorage.setItem("saving", key);
  });
  form.addEventListener("keydown", (event) => {
    if (event.key === "s" && (event.ctrlKey || event.metaKey)) {
      event.preventDefault();
      form.requestSubmit();
    }
  });
}

function forgetSavedDraft() {
  sessionStorage.removeItem(sessionStorage.getItem("saving"));
  sessionStorage.removeItem("saving");
  history.replaceState(null, "", location.pathname);
}

function askForPasskey(button) {
  const { createPasskey, getPasskey } = button.dataset;
  const options = JSON.parse(createPasskey ?? getPasskey);
  const add = (tag, properties) => button.form.appendChild(Object.assign(document.createElement(tag), properties));
  button.addEventListener("click", async () => {
    button.form.querySelector(".trouble")?.remove();
    try {
      const credential = await (createPasskey
        ? navigator.credentials.create({ publicKey: PublicKeyCredential.parseCreationOptionsFromJSON(options) })
        : navigator.credentials.get({ publicKey: PublicKeyCredential.parseRequestOptionsFromJSON(options) }));
      add("input", { type: "hidden", name: "credential", value: JSON.stringify(credential) });
      button.form.submit();
    } catch (error) {
      add("p", { className: "trouble", role: "alert", textContent: `The browser gave no passkey: ${error.message}` });
    }
  });
}

function foldCallout(title) {
  const callout = title.parentElement.dataset;
  const set = (isOpen) => {
    callout.calloutFold = isOpen ? "expanded" : "folded";
    Object.assign(title, { tabIndex: 0, role: "button", ariaExpanded: String(isOpen) });
  };
  set(callout.calloutFold === "expanded");
  title.addEventListener("click", () => set(callout.calloutFold !== "expanded"));
  title.addEventListener("keydown", (event) => event.key === "Enter" && title.click());
}

/** Shows a reply as it grows, and the finished page once it has ended. */
async function followReply(progress) {
  const [step, text] = progress.children;
  for (;;) {
    await new Promise((resolve) => setTimeout(resolve, 150));
    const response = await fetch(`${location.pathname}?progress=1`).catch(() => null);
    if (!response) continue;
    const now = response.ok && !response.redirected && (await response.json());
    if (!now) break;
    const isAtEnd = scrollY + innerHeight > document.body.scrollHeight - 40;
    if (now.step) step.textContent = now.step;
    text.textContent = now.text;
    if (isAtEnd) scrollTo(0, document.body.scrollHeight);
  }
  location.reload();
}

function sendOnEnter(question) {
  question.addEventListener("keydown", (event) => {
    if (event.key === "Enter" && !event.shiftKey && !event.isComposing) {
      event.preventDefault();
      question.form.requestSubmit();
    }
  });
}

const features = {
  "#progress": followReply,
  "#question": sendOnEnter,
  "#end": (end) => {
    history.scrollRestoration = "manual";
    end.scrollIntoView({ block: "end" });
  },
  "#query": searchAsYouType,
  "#editor": edit,
  "[data-create-passkey], [data-get-passkey]": askForPasskey,
  "#shown .callout:not([data-callout-fold=none]) > .callout-title": foldCallout,
  ".tree [aria-current]": (here) => here.closest(".tree").scrollTo(0, here.offsetTop - innerHeight / 3),
};
if (location.search === "?saved") forgetSavedDraft();
for (const [selector, start] of Object.entries(features)) document.querySelectorAll(selector).forEach(start);
