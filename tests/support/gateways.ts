/** Real nginx, Varnish and Apache on loopback, with all their files in the sandbox. */
import { daemon } from "./daemons.ts";
import { freePort } from "./server.ts";

/** @param http Gives the inside of the `http` block, for a port. */
export async function nginx(box, http) {
  const port = freePort();
  const temporary = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"].map((name) =>
    `${name}_temp_path ${box.path}/${name};`
  );
  const config = box.write(
    "../nginx.conf",
    `daemon off; master_process off; pid ${box.path}/nginx.pid; events {}
    http {
      ${temporary.join(" ")}
      log_format short '$status $request_method'; access_log ${box.path}/access.log short;
      ${http(port)}
    }`,
  );
  await daemon(box, ["nginx", "-p", box.path, "-e", "error.log", "-c", config], port);
  return port;
}

/** With its built-in rules. */
export async function varnish(box, backendPort) {
  const port = freePort();
  await daemon(box, [
    ...["varnishd", "-F", "-j", "none", "-T", "none", "-n", `${box.path}/varnish`],
    ...["-s", "malloc,1m", "-p", "vsl_space=1m", "-p", "thread_pool_min=5"],
    ...["-a", `127.0.0.1:${port}`, "-b", `127.0.0.1:${backendPort}`],
  ], port);
  return port;
}

export async function apache(box, modules, directives) {
  const port = freePort();
  const loads = ["mpm_event", "authz_core", ...modules].map((name) =>
    `LoadModule ${name}_module /usr/lib/apache2/modules/mod_${name}.so`
  );
  const config = box.write(
    "../apache.conf",
    `${loads.join("\n")}
    ServerName localhost
    Listen 127.0.0.1:${port}
    User nobody
    Group nogroup
    PidFile apache.pid
    ErrorLog error.log
    ${directives}\n`,
  );
  await daemon(box, ["apache2", "-X", "-d", box.path, "-f", config], port);
  return port;
}
