// A router may serve the page at /admin/pools as well as at /admin/pools/, and does not tell the
// server which it was. Relative addresses work only with the slash, so it is added here. What the
// page loads before this has only a query for an address, which works either way.

const address = new URL(location.href);
if (!address.pathname.endsWith("/")) {
  address.pathname += "/";
  history.replaceState(null, "", address);
}
import(new URL("assets/app.js", address).href);
