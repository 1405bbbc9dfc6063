/** Makes dist/types: the library's public types in one file, which imports nothing. */
import { ensureDirSync } from "@std/fs";
import { generateDtsBundle } from "dts-bundle-generator";
import ts from "typescript";
import { ROOT } from "./run.ts";

const OPTIONS = {
  target: "es2023",
  lib: ["es2023", "dom", "esnext.disposable"],
  module: "esnext",
  moduleResolution: "bundler",
  strict: true,
  exactOptionalPropertyTypes: true,
  allowImportingTsExtensions: true,
  resolveJsonModule: true,
  skipLibCheck: true,
  types: [],
};

/**
 * `deno check` has checked the source. TypeScript cannot find its dependencies, but JSR's rules keep
 * those out of every public type.
 */
function emitEach(directory: string): ts.Program {
  const { options } = ts.convertCompilerOptionsFromJson(OPTIONS, ROOT);
  const program = ts.createProgram([`${ROOT}/mod.ts`], {
    ...options,
    noCheck: true,
    declaration: true,
    emitDeclarationOnly: true,
    rootDir: ROOT,
    outDir: directory,
  });
  if (program.emit().emitSkipped) throw new Error("TypeScript could not write the declarations");
  return program;
}

function namesExportedBy(program: ts.Program, path: string): string[] {
  const checker = program.getTypeChecker();
  const module = checker.getSymbolAtLocation(program.getSourceFile(path)!)!;
  return checker.getExportsOfModule(module).map(({ name }) => name);
}

const scratch = Deno.makeTempDirSync({ prefix: "spoolbox-types-" });
try {
  const program = emitEach(scratch);
  const preferredConfigPath = `${scratch}/tsconfig.json`;
  // The bundler must find every import, even of what it then leaves out.
  Deno.writeTextFileSync(`${scratch}/dependency.d.ts`, "export {};\n");
  const compilerOptions = { ...OPTIONS, paths: { "*": ["./dependency.d.ts"] } };
  Deno.writeTextFileSync(preferredConfigPath, JSON.stringify({ compilerOptions }));
  const output = { noBanner: true, exportReferencedTypes: false };
  const [all] = generateDtsBundle([{ filePath: `${scratch}/mod.d.ts`, output }], {
    preferredConfigPath,
  });
  const core = namesExportedBy(program, `${ROOT}/src/core/mod.ts`);
  ensureDirSync(`${ROOT}/dist/types`);
  Deno.writeTextFileSync(
    `${ROOT}/dist/types/mod.d.ts`,
    `/// <reference lib="esnext.disposable" />\n${all}`,
  );
  Deno.writeTextFileSync(
    `${ROOT}/dist/types/core.d.ts`,
    `export {\n${core.map((name) => `\t${name},\n`).join("")}} from "./mod.js";\n`,
  );
} finally {
  Deno.removeSync(scratch, { recursive: true });
}
