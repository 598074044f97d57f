// Tests how the pods' scripts and nginx files are read. A change to the result rolls the pods of every stack.
import fs from "node:fs";
import os from "node:os";
import path from "node:path";
import { readShippedFile } from "../../src/common/shipped-file";

const folder = fs.mkdtempSync(path.join(os.tmpdir(), "shipped-"));
afterAll(() => fs.rmSync(folder, { recursive: true }));

function shipped(name: string, text: string) {
  fs.writeFileSync(path.join(folder, name), text);
  return readShippedFile(folder, name);
}

test.each(["start.sh", "nginx.conf"])("comment lines and line endings leave no trace in %s", (name) => {
  expect(shipped(name, "# One reason.\r\n#\r\none;\r\n  # Another reason.\r\ntwo;\r\n")).toBe("one;\ntwo;\n");
});

test.each([
  ["start.sh", '#!/bin/sh\necho "$# ${1#a} # kept"\n'],
  ["starter.html", "<pre>\n# kept\n</pre>\n"],
])("any other # in %s is kept", (name, text) => expect(shipped(name, text)).toBe(text));
