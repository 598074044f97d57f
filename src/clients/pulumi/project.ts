// Where the Pulumi project is. The program runs in the folder of `main`, which may be another one.
import * as fs from "node:fs";
import * as path from "node:path";

const PROJECT_FILES = ["Pulumi.json", "Pulumi.yaml", "Pulumi.yml"];

function andAbove(folder: string): string[] {
  const parent = path.dirname(folder);
  return parent === folder ? [folder] : [folder, ...andAbove(parent)];
}

/** The path of Pulumi.yaml. A program that the Automation API runs inline has none. */
export function projectFile(root = "."): string | undefined {
  // Older CLIs do not tell the program its root.
  const folders = [path.resolve(root), ...andAbove(process.cwd())];
  const candidates = folders.flatMap((folder) => PROJECT_FILES.map((name) => path.join(folder, name)));
  return candidates.find((file) => fs.existsSync(file));
}

export function projectFolder(root?: string): string {
  const file = projectFile(root);
  return file ? path.dirname(file) : process.cwd();
}
