/** The keys, region and endpoint: from `--creds-file`, then the environment, then the profile. */
import { errnoOf, usageError } from "../../core/base/errors.ts";
import { once } from "../../host/base/builtins.ts";
import { files } from "../../host/files.ts";
import { variable } from "../../host/deno/network.ts";
import { readOptionFile } from "../../host/option_files.ts";
import { parseIni, type Section } from "./ini.ts";

export interface Keys {
  accessKeyId: string;
  secretAccessKey: string;
  sessionToken: string | undefined;
}

export interface Account {
  keys: Keys;
  region: string;
  /** Undefined for AWS itself. */
  endpoint: string | undefined;
  /** More authorities to trust. Asked only for https. */
  caBundle(): string | undefined;
}

/** A place that may hold settings, under the names of the AWS files. */
interface Source {
  where: string;
  get(name: string): string | undefined;
}

/** Each makes AWS's own tools ask a service or run a program for the keys. */
const INDIRECT = [
  "role_arn",
  "credential_source",
  "credential_process",
  "web_identity_token_file",
  "sso_session",
  "sso_start_url",
  "login_session",
];
const EXPORT = "`aws configure export-credentials --format env`";

export function readAccount(credsFile: string | undefined): Account {
  const profileName = variable("AWS_PROFILE");
  const given = credsFile === undefined ? [] : [readCredsFile(credsFile, profileName)];
  const sources = [...given, ENVIRONMENT, profile(profileName, given.length === 0)];
  const setting = (...names: string[]): string | undefined => {
    for (const source of sources) {
      const value = names.map((name) => source.get(name)).find(Boolean);
      if (value) return value;
    }
  };
  return {
    keys: keysIn(given.length > 0 ? given : sources),
    region: setting("region", "default_region") ?? "us-east-1",
    endpoint: setting("endpoint_url_s3", "endpoint_url"),
    caBundle: () => setting("ca_bundle"),
  };
}

const ENVIRONMENT: Source = {
  where: "The environment",
  // On Kubernetes AWS_ROLE_ARN is often set beside keys, which then come first.
  get: (name) =>
    INDIRECT.includes(name) ? undefined : variable(`AWS_${name.toUpperCase()}`)?.trim(),
};

/** All three come from one source: a token is good only with its own keys. */
function keysIn(sources: readonly Source[]): Keys {
  for (const { where, get } of sources) {
    const indirect = INDIRECT.find((name) => get(name));
    if (indirect) {
      throw usageError(
        `${where} has ${indirect}, and spoolbox asks no service or program for keys. ` +
          `Save the output of ${EXPORT} before each drain, and pass it as --creds-file.`,
      );
    }
    const [accessKeyId, secretAccessKey] = [get("access_key_id"), get("secret_access_key")];
    const sessionToken = get("session_token") || undefined;
    if (!accessKeyId && !secretAccessKey) continue;
    if (!accessKeyId || !secretAccessKey) {
      const missing = accessKeyId ? "AWS_SECRET_ACCESS_KEY" : "AWS_ACCESS_KEY_ID";
      throw usageError(`${where} has half of a pair of AWS keys. Add ${missing}.`);
    }
    // These two go into headers.
    if (/[^!-~]/.test(accessKeyId + (sessionToken ?? ""))) {
      throw usageError(
        `${where} has a key id or a token with a space or an odd character. Copy it again.`,
      );
    }
    return { accessKeyId, secretAccessKey, sessionToken };
  }
  throw usageError(
    "There are no keys for S3, and no metadata service is asked for any. Set AWS_ACCESS_KEY_ID " +
      "and AWS_SECRET_ACCESS_KEY, put them in ~/.aws/credentials, or pass --creds-file.",
  );
}

const valueIn = (section: Section | undefined, name: string): string | undefined =>
  section?.get(name) ?? section?.get(`aws_${name}`);

function readCredsFile(path: string, profileName: string | undefined): Source {
  const text = readOptionFile("--creds-file", path);
  const sections = parseIni(text);
  // As s3fs keeps them, or as the console's CSV has them under its heading.
  const [, id, secret] = /^[ \t]*([\w.@-]+)[:,](\S+)[ \t]*$/m.exec(text) ?? [];
  if (sections.size === 0 && id && secret) {
    sections.set("default", new Map([["access_key_id", id], ["secret_access_key", secret]]));
  }
  const name = profileName ?? "default";
  // A file with another profile's name is never taken for the one that was asked for.
  const isAlone = sections.size === 1 && (profileName === undefined || sections.has("default"));
  const section = sections.get(name) ?? sections.get(`profile ${name}`) ??
    (isAlone ? [...sections.values()][0] : undefined);
  const get = (key: string): string | undefined => valueIn(section, key);
  if (!["access_key_id", "secret_access_key", ...INDIRECT].some(get)) {
    throw usageError(
      `--creds-file: ${path} has no keys${
        sections.size > 1 || profileName ? ` for the profile ${name}` : ""
      }. ` +
        "Write them as in ~/.aws/credentials, as AWS_… variables, or as KEY_ID:SECRET.",
    );
  }
  return { where: `--creds-file: ${path}`, get };
}

/** Its files are read only if something is still missing. */
function profile(named: string | undefined, mustExist: boolean): Source {
  const name = named ?? "default";
  const read = once(() => {
    const credentials = readAwsFile("AWS_SHARED_CREDENTIALS_FILE", "credentials");
    const config = readAwsFile("AWS_CONFIG_FILE", "config");
    const own = [credentials.get(name), config.get(`profile ${name}`) ?? config.get(name)]
      .filter((section) => section !== undefined);
    if (own.length === 0 && name !== "default" && mustExist) {
      throw usageError(`AWS_PROFILE is ${name}, which the AWS files lack. Add it, or unset it.`);
    }
    const merged = new Map(own.toReversed().flatMap((section) => [...section]));
    const services = merged.get("services");
    if (services !== undefined && !config.has(`services ${services}`)) {
      throw usageError(`The AWS profile ${name} needs a [services ${services}] section. Add it.`);
    }
    const endpoint = config.get(`services ${services}`)?.get("s3.endpoint_url") ??
      merged.get("s3.endpoint_url");
    return endpoint ? merged.set("endpoint_url_s3", endpoint) : merged;
  });
  return { where: `The AWS profile ${name}`, get: (key) => valueIn(read(), key) };
}

function readAwsFile(variableName: string, name: string): Map<string, Section> {
  const home = variable("HOME");
  const named = variable(variableName);
  const path = (named ?? (home && `~/.aws/${name}`))?.replace(/^~(?=\/)/, () => home ?? "~");
  if (path === undefined || hasNothing(path)) return new Map();
  return parseIni(readOptionFile(named ? variableName : `The AWS ${name} file`, path));
}

/** Either file may be missing, empty or /dev/null. One that cannot be read may name an endpoint. */
function hasNothing(path: string): boolean {
  try {
    return new TextDecoder().decode(files.readAll(path)).trim() === "";
  } catch (error) {
    return /^ENO(ENT|TDIR)$/.test(errnoOf(error) ?? "");
  }
}
