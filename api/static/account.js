// Signing in and out. Whenever the user changes, every tab is loaded anew, so nothing stays on its screen.
import { actAs, call, unlessGone } from "./client.js";
import { byId, element } from "./dom.js";
import { sayIn, wording } from "./texts.js";
import { tokensButton } from "./tokens.js";
import { forgetUnsent, restoreUnsent } from "./unsent.js";

const TOKEN = "istok.token";
// Stands in place of a token that the service has refused. Unlike signing out, that keeps a draft for its author.
const REFUSED = "";
// Whose session the browser has. Scripts cannot see its cookie, so this is how the other tabs learn of a change.
const SUBJECT = "istok.subject";
// A link that was opened before signing in.
const VIEW = "istok.view";
const SIGN_IN_FAILED = {
  en: "Signing in failed. Try again, and if this happens again, tell the administrator.",
  ru: "Войти не удалось. Попробуйте ещё раз, а если это повторится, сообщите администратору.",
};

const savedToken = () => localStorage.getItem(TOKEN);
const savedSubject = () => localStorage.getItem(SUBJECT);

function restart() {
  document.body.hidden = true;
  if (savedToken() === null && savedSubject() === null) {
    forgetUnsent();
    history.replaceState(null, "", location.pathname);
  }
  location.reload();
}

export async function signOut() {
  // A service that no longer has sign-in has no session to end.
  if (savedSubject() !== null) await call("POST", "auth/logout").catch(unlessGone);
  localStorage.removeItem(TOKEN);
  localStorage.removeItem(SUBJECT);
  restart();
}

// Resolves once the service knows who this is, which may take a token or signing in first.
export async function enter() {
  let token = savedToken();
  let subject = savedSubject();
  const follow = () => (savedToken() !== token || savedSubject() !== subject) && restart();
  window.onstorage = follow;
  let me = await identify(token);
  while (!me) {
    const typed = await nextToken();
    me = await identify(typed);
    if (me && typed) localStorage.setItem(TOKEN, (token = typed));
  }
  const hasSession = Boolean(me.subject) && !token;
  if (hasSession) localStorage.setItem(SUBJECT, (subject = me.subject));
  actAs({
    token,
    subject: me.subject,
    onRefused() {
      if (token && savedToken() === token) localStorage.setItem(TOKEN, REFUSED);
      restart();
    },
  });
  // A tab in the background may have slept through a change of user, or a revocation.
  document.onvisibilitychange = () => {
    if (document.hidden) return;
    follow();
    call("GET", "me").catch(() => {});
  };

  if (!restoreUnsent(JSON.stringify(me))) history.replaceState(null, "", location.pathname);
  if (sessionStorage.getItem(VIEW)) history.replaceState(null, "", sessionStorage.getItem(VIEW));
  sessionStorage.removeItem(VIEW);
  byId("token").value = "";
  byId("user").textContent = me.token_required ? me.user : "";
  if (hasSession) byId("sidebar").querySelector("footer").before(tokensButton());
  byId("sign-out").hidden = !me.token_required;
  byId("sign-in").hidden = true;
  byId("app").hidden = false;
  return me;
}

async function identify(token) {
  const hasFailed = location.search === "?sign-in=failed";
  if (hasFailed) history.replaceState(null, "", location.pathname);
  actAs({ token });
  try {
    return await call("GET", "me");
  } catch (error) {
    const isRefused = error.status === 401;
    // While the provider is down, an administrator's token still works.
    const needsToken = isRefused || error.code === "rights_unknown";
    if (needsToken && !byId("provider")) await offerProvider();
    sayIn(byId("token-problem"), hasFailed ? SIGN_IN_FAILED : isRefused ? wording("badToken") : error.wording);
    byId("token-problem").hidden = isRefused && token === null && !hasFailed;
    byId("sign-in").hidden = false;
    if (needsToken) byId("sign-in").dataset.needsToken = "true";
    byId("token").required = "needsToken" in byId("sign-in").dataset;
    ((!token && byId("provider")) || byId("token")).focus();
    return null;
  }
}

async function offerProvider() {
  const provider = await call("GET", "auth/provider").catch(() => null);
  if (!provider) return;
  const button = element("button", { id: "provider", type: "button", className: "primary" });
  button.onclick = () => {
    // A token would be sent in place of the session.
    localStorage.removeItem(TOKEN);
    if (location.hash) sessionStorage.setItem(VIEW, location.hash);
    location.assign(provider.url);
  };
  byId("sign-in-title").after(sayIn(button, { en: `Sign in with ${provider.name}`, ru: `Войти через ${provider.name}` }));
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
