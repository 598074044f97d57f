import fs from "node:fs";
import os from "node:os";
import path from "node:path";
import { readSite } from "../src/site/folder";
import { deploy } from "./mocks/deploy";

describe("web.content as a folder", () => {
  let project: string;
  const at = (name: string) => path.join(project, "site", name);
  const write = (name: string, content = "x") => {
    fs.mkdirSync(path.dirname(at(name)), { recursive: true });
    fs.writeFileSync(at(name), content);
  };
  // Junctions, since Windows lets anyone make those.
  const link = (name: string, target: string) => fs.symlinkSync(at(target), at(name), "junction");
  const errorOf = (folder = "site") =>
    readSite({ program: project, project }, folder).findings.find(({ level }) => level === "error")?.text;

  beforeEach(() => {
    project = fs.mkdtempSync(path.join(os.tmpdir(), "site-"));
    write("index.html");
  });
  afterEach(() => fs.rmSync(project, { recursive: true }));

  test("has every file in a fixed order, and no dot file but .well-known", () => {
    for (const name of ["z.txt", "B/a.txt", ".env", ".git/config", "B/.DS_Store", ".well-known/security.txt"]) {
      write(name);
    }
    link("c", "B");
    expect([...readSite({ program: project, project }, "./site/").files.keys()]).toEqual([
      ".well-known/security.txt",
      "B/a.txt",
      "c/a.txt",
      "index.html",
      "z.txt",
    ]);
  });

  test.each([
    ["..", "leads out"],
    [".git", "dot file"],
    [".", "above itself"],
  ])("refuses a link to %s", (target, text) => {
    write(".git/config");
    link("link", target);
    expect(errorOf()).toContain(text);
  });

  test("names a link to nothing, and a link to itself", () => {
    for (const target of ["missing", "broken"]) {
      link("broken", target);
      expect(errorOf()).toMatch(/"broken" is a link/);
      fs.unlinkSync(at("broken"));
    }
  });

  // Other systems refuse such a name.
  (process.platform === "linux" ? test : test.skip)("names a file whose name is not UTF-8", () => {
    fs.writeFileSync(Buffer.concat([Buffer.from(at("caf")), Buffer.from([0xe9])]), "");
    expect(errorOf()).toMatch(/"caf.".*UTF-8/);
  });

  test("with the program in a folder of its own, is found beside Pulumi.yaml or beside the program", () => {
    const program = path.join(project, "infra");
    const read = (folder: string) => {
      const { files, findings } = readSite({ program, project }, folder);
      return [files.get("index.html")?.toString(), ...findings.map(({ code }) => code)];
    };
    fs.mkdirSync(program);
    expect(["site", "../site", "."].map(read)).toEqual([["x"], ["x"], [undefined, "content-refused"]]);
    write("../infra/site/index.html", "beside the program");
    expect(read("site")).toEqual(["beside the program", "content-ambiguous"]);
  });

  test("refuses too many bytes or files, with the limit and the way out", () => {
    write("big.bin", "x".repeat(1_000_000));
    expect(errorOf()).toMatch(/limit of 1,000,000 bytes.*container image/);
    fs.rmSync(at("big.bin"));
    for (let count = 0; count < 1000; count++) write(`${count}.txt`);
    expect(errorOf()).toMatch(/limit of 1000 files.*container image/);
  });

  test("refuses a folder that is missing, empty, outside the project, or the project itself", () => {
    fs.mkdirSync(at("empty"));
    expect(["nowhere", "site/empty", "..", "."].map(errorOf)).toEqual(
      ["no such folder", "holds no file", "inside the project", "inside the project"].map((text) =>
        expect.stringContaining(text),
      ),
    );
  });
});

describe("web.loadBalancer", () => {
  const PREFIX = "service.beta.kubernetes.io/do-loadbalancer-";
  const withBalancer = (loadBalancer: unknown) => deploy({ config: { web: { loadBalancer } } });

  test("alone, it is plain HTTP at its address", async () => {
    const { one, outputs } = await withBalancer(true);
    expect(one("Service", "public").inputs).toMatchObject({
      metadata: { name: "web-public", annotations: { [`${PREFIX}type`]: "REGIONAL", [`${PREFIX}protocol`]: "http" } },
      spec: { type: "LoadBalancer", ports: [{ port: 80, targetPort: "web" }] },
    });
    expect([outputs.url, one("Certificate"), one("DnsRecord")]).toEqual(["http://192.0.2.1", undefined, undefined]);
  });

  test.each([
    ["www.example.com", "example.com", "www"],
    ["Example.com", "example.com", "@"],
    ["a.b.shop.example.com", "shop.example.com", "a.b"],
  ])("%s gets a certificate, and a record in %s", async (hostname, domain, name) => {
    const { one } = await withBalancer({ hostname });
    expect(one("DnsRecord", "site").inputs).toMatchObject({ domain, name, type: "A", value: "192.0.2.1" });
    expect(one("Certificate", "site").inputs).toMatchObject({
      type: "lets_encrypt",
      domains: [hostname.toLowerCase()],
    });
    expect(one("Service", "public").inputs.metadata.annotations[`${PREFIX}certificate-name`]).toBe(
      one("Certificate").inputs.name,
    );
  });

  test("a domain that is hosted elsewhere needs a certificate that covers the name", async () => {
    const key = "web.loadBalancer.hostname";
    expect((await withBalancer({ hostname: "notexample.com" })).refused).toEqual([`domain-not-hosted ${key}`]);
    const uncovered = await withBalancer({ hostname: "a.b.example.org", certificateName: "mine" });
    expect(uncovered.refused).toEqual([`certificate-mismatch ${key}`]);
    const { one, outputs, warned } = await withBalancer({ hostname: "www.example.org", certificateName: "mine" });
    expect([outputs.url, warned]).toEqual(["https://www.example.org", [`domain-not-hosted ${key}`]]);
    expect([one("Certificate"), one("DnsRecord")]).toEqual([undefined, undefined]);
  });
});
