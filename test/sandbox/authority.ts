import execa from "execa";

/** A key and a certificate for these names, in one text, signed by the authority that the sandbox's programs trust. */
export async function signFor(names: string[]): Promise<string> {
  const authority = `${process.env.SANDBOX}/authority`;
  const { stdout } = await execa("openssl", [
    ...["req", "-x509", "-newkey", "rsa:2048", "-nodes", "-keyout", "-", "-days", "90", "-subj", "/CN=sandbox"],
    ...["-CA", `${authority}.crt`, "-CAkey", `${authority}.key`, "-addext", "basicConstraints=CA:false"],
    ...["-addext", `subjectAltName=${names.map((name) => `DNS:${name}`).join()}`],
  ]);
  return stdout;
}
