// Signing in and out. Whenever the user changes, every tab is loaded anew, so nothing stays on its screen.
import { call, useToken } from "./client.js";
import { byId } from "./dom.js";
import { forgetUnsent, restoreUnsent } from "./unsent.js";
import { sayIn, wording } from "./texts.js";

const TOKEN = "istok.token";
// Stands in place of a token that the service has refused. Unlike signing out, that keeps a draft for its author.
const REFUSED = "";

const savedToken = () => localStorage.getItem(TOKEN);

function restart() {
  document.body.hidden = true;
  if (savedToken() === null) {
    forgetUnsent();
    history.replaceState(null, "", location.pathname);
  }
  location.reload();
}

export function signOut() {
  localStorage.removeItem(TOKEN);
  restart();
}

// Resolves once the service knows who this is, which may take a token first.
export async function enter() {
  let token = savedToken();
  const follow = () => savedToken() !== token && restart();
  window.onstorage = follow;
  let me = await identify(token);
  while (!me) {
    const typed = await nextToken();
    me = await identify(typed);
    if (me && typed) localStorage.setItem(TOKEN, (token = typed));
  }
  useToken(token, () => {
    if (token && savedToken() === token) localStorage.setItem(TOKEN, REFUSED);
    restart();
  });
  // A tab in the background may have slept through a change of user, or a revocation.
  document.onvisibilitychange = () => {
    if (document.hidden) return;
    follow();
    call("GET", "me").catch(() => {});
  };

  if (!restoreUnsent(JSON.stringify(me))) history.replaceState(null, "", location.pathname);
  byId("token").value = "";
  byId("user").textContent = me.token_required ? me.user : "";
  byId("sign-out").hidden = !me.token_required;
  byId("sign-in").hidden = true;
  byId("app").hidden = false;
  return me;
}

async function identify(token) {
  useToken(token);
  try {
    return await call("GET", "me");
  } catch (error) {
    const needsToken = error.status === 401;
    sayIn(byId("token-problem"), needsToken ? wording("badToken") : error.wording);
    byId("token-problem").hidden = needsToken && token === null;
    byId("sign-in").hidden = false;
    if (needsToken) byId("sign-in").dataset.needsToken = "true";
    byId("token").required = "needsToken" in byId("sign-in").dataset;
    byId("token").focus();
    return null;
  }
}

// While the service is failing, the form has no field, and sending it tries the saved token again.
function nextToken() {
  return new Promise((resolve) => {
    byId("sign-in").onsubmit = (event) => {
      event.preventDefault();
      resolve(byId("token").value.trim() || savedToken());
    };
  });
}
