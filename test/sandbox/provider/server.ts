// A stand-in for Pulumi's DigitalOcean provider, for machines that cannot download the real one.
import { Metadata } from "@grpc/grpc-js";
import { PluginInfo } from "@pulumi/pulumi/proto/plugin_pb";
import { ResourceProviderService } from "@pulumi/pulumi/proto/provider_grpc_pb";
import * as messages from "@pulumi/pulumi/proto/provider_pb";
import { BinaryWriter } from "google-protobuf";
import { Any } from "google-protobuf/google/protobuf/any_pb";
import { Empty } from "google-protobuf/google/protobuf/empty_pb";
import { Struct, type JavaScriptValue } from "google-protobuf/google/protobuf/struct_pb";
import { get, isEmpty } from "lodash";
import { devDependencies } from "../../../package.json";
import { servePlugin, unary } from "./plugin";
import { settings } from "./api";
import { cluster } from "./cluster";
import { certificate, dnsRecord } from "./edge";
import { lookups } from "./lookups";
import { nodePool } from "./node-pool";
import { CreatedInPart, inputsOf, plan, type Props, type ResourceKind } from "./plan";
import { problemsIn } from "./schemas";
import { uptimeAlert, uptimeCheck } from "./uptime";

const KINDS: Record<string, ResourceKind> = {
  KubernetesCluster: cluster,
  KubernetesNodePool: nodePool,
  Certificate: certificate,
  DnsRecord: dnsRecord,
  UptimeCheck: uptimeCheck,
  UptimeAlert: uptimeAlert,
};

function supported<T>(table: Record<string, T>, token: string): T {
  const name = token.split(":").at(-1) ?? "";
  if (!(name in table)) throw new Error(`the sandbox's stand-in provider does not know ${token}`);
  return table[name];
}
const kindOf = (request: { getUrn(): string }) => supported(KINDS, request.getUrn().split("::")[2]);
const decode = (struct?: Struct): Props => struct?.toJavaScript() ?? {};
const encode = (props: Props) =>
  Struct.fromJavaScript(JSON.parse(JSON.stringify(props)) as Record<string, JavaScriptValue>);
const planOf = (request: messages.DiffRequest | messages.UpdateRequest) =>
  plan(kindOf(request), decode(request.getOlds()), decode(request.getNews()), request.getIgnorechangesList());

function configure(request: messages.ConfigureRequest) {
  const args = decode(request.getArgs());
  // A secret may arrive in a wrapper.
  const setting = (name: string) => (get(args, [name, "value"]) ?? args[name]) as string | undefined;
  const { env } = process;
  settings.token = setting("token") ?? env.DIGITALOCEAN_TOKEN ?? env.DIGITALOCEAN_ACCESS_TOKEN ?? "";
  settings.apiEndpoint = setting("apiEndpoint") ?? env.DIGITALOCEAN_API_URL ?? "";
  settings.httpRetryMax = Number(setting("httpRetryMax") ?? env.DIGITALOCEAN_HTTP_RETRY_MAX ?? settings.httpRetryMax);
  return new messages.ConfigureResponse().setSupportspreview(true);
}

function check(request: messages.CheckRequest) {
  const kind = kindOf(request);
  const inputs = { ...kind.defaults, ...decode(request.getNews()) };
  const failures = problemsIn(kind.schema, inputs).map((reason) => new messages.CheckFailure().setReason(reason));
  return new messages.CheckResponse().setInputs(encode(inputs)).setFailuresList(failures);
}

function diff(request: messages.DiffRequest) {
  const { changed, replacing } = planOf(request);
  const { DIFF_NONE, DIFF_SOME } = messages.DiffResponse.DiffChanges;
  const { UPDATE, UPDATE_REPLACE } = messages.PropertyDiff.Kind;
  const topLevel = (paths: string[]) => [...new Set(paths.map((path) => path.split(".")[0]))];
  const response = new messages.DiffResponse()
    .setChanges(changed.length > 0 ? DIFF_SOME : DIFF_NONE)
    .setDiffsList(topLevel(changed))
    .setReplacesList(topLevel(replacing))
    // The real provider deletes first whatever has a name of the user's choosing.
    .setDeletebeforereplace(replacing.length > 0)
    .setHasdetaileddiff(true);
  for (const path of changed) {
    response
      .getDetaileddiffMap()
      .set(path, new messages.PropertyDiff().setKind(replacing.includes(path) ? UPDATE_REPLACE : UPDATE));
  }
  return response;
}

async function create(request: messages.CreateRequest) {
  const [kind, inputs] = [kindOf(request), decode(request.getProperties())];
  if (request.getPreview()) return new messages.CreateResponse().setProperties(encode(inputs));
  const id = await kind.create(inputs).catch((error: Error) => {
    throw error instanceof CreatedInPart ? withPartialState(error, error.id, inputs) : error;
  });
  return new messages.CreateResponse().setId(id).setProperties(encode((await kind.read(id, inputs)) ?? {}));
}

async function read(request: messages.ReadRequest) {
  const [kind, id, before] = [kindOf(request), request.getId(), decode(request.getProperties())];
  const isImport = isEmpty(before);
  if (isImport) await kind.adopt?.(id);
  const state = await kind.read(id, before);
  if (!state) return new messages.ReadResponse();
  const inputs = inputsOf(kind, state, isImport ? undefined : decode(request.getInputs()));
  return new messages.ReadResponse().setId(id).setProperties(encode(state)).setInputs(encode(inputs));
}

async function update(request: messages.UpdateRequest) {
  const [kind, id, { planned, changed }] = [kindOf(request), request.getId(), planOf(request)];
  if (request.getPreview()) return new messages.UpdateResponse().setProperties(encode(planned));
  await kind
    .update?.(id, planned, changed)
    .catch((error: Error) => Promise.reject(withPartialState(error, id, planned)));
  return new messages.UpdateResponse().setProperties(encode((await kind.read(id, planned)) ?? {}));
}

/** As with the real provider, a failed update leaves the values that it failed to set in the state. */
function withPartialState(error: Error, id: string, planned: Props): Error {
  const failure = new messages.ErrorResourceInitFailed()
    .setId(id)
    .setProperties(encode(planned))
    .setReasonsList([error.message]);
  const detail = new Any();
  detail.pack(failure.serializeBinary(), "pulumirpc.ErrorResourceInitFailed");
  // google.rpc.Status: code, message, details.
  const status = new BinaryWriter();
  status.writeInt32(1, 2);
  status.writeString(2, error.message);
  status.writeBytes(3, detail.serializeBinary());
  const metadata = new Metadata();
  metadata.set("grpc-status-details-bin", Buffer.from(status.getResultBuffer()));
  return Object.assign(error, { metadata });
}

servePlugin(ResourceProviderService, {
  getPluginInfo: unary(() => new PluginInfo().setVersion(devDependencies["@pulumi/digitalocean"])),
  cancel: unary(() => new Empty()),
  configure: unary(configure),
  check: unary(check),
  diff: unary(diff),
  create: unary(create),
  read: unary(read),
  update: unary(update),
  delete: unary(async (request: messages.DeleteRequest) => {
    await kindOf(request).delete(request.getId(), decode(request.getProperties()));
    return new Empty();
  }),
  invoke: unary(async (request: messages.InvokeRequest) => {
    const result = await supported(lookups, request.getTok())(decode(request.getArgs()));
    return new messages.InvokeResponse().setReturn(encode(result));
  }),
});
