import YAML from "yaml";

/** A stack file less all that ties it to its owner's account: keys, secrets, environments and provider settings. */
export function withoutAccount(text: string): string {
  const document = YAML.parseDocument(text);
  if (!YAML.isMap(document.contents)) return text;
  for (const key of ["encryptionsalt", "encryptedkey", "secretsprovider", "environment"]) document.delete(key);
  const isEncrypted = (node: unknown) => YAML.isMap(node) && node.has("secure");
  YAML.visit(document, {
    Pair: (_, { key, value }) =>
      String(key).startsWith("digitalocean:") || isEncrypted(value) ? YAML.visit.REMOVE : undefined,
    Map: (_, node) => (isEncrypted(node) ? YAML.visit.REMOVE : undefined),
  });
  return document.toString();
}
