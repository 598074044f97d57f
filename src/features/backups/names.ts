// Names and constants of the backups. The stack owns its namespace, so fixed names cannot collide there.

/** The name of the backup CronJob, and of its ConfigMap, NetworkPolicy, ServiceAccount, Role and RoleBinding. */
export const BACKUP = "doks-nginx-backup";

/** This label on a VolumeSnapshot names the PersistentVolumeClaim that was backed up. job/loop.cjs has a copy. */
export const BACKUP_OF = "doks-nginx/backup-of";

/**
 * This annotation on a restored PersistentVolumeClaim lists the VolumeSnapshots from before the restore, which the
 * backup job then prunes like the claim's own. job/next-step.cjs has a copy of this constant.
 */
export const INHERITED = "doks-nginx/inherited-backups";

/** The backup job runs on Node.js, because no nginx or kubectl image can both parse JSON and send PATCH and DELETE. */
export const JOB_IMAGE = "docker.io/library/node:24.19.0-alpine";

/** The Job's deadline covers DigitalOcean's ten-minute wait between snapshots and the CSI driver's longest backoff. */
export const JOB_MINUTES = 30;

export const DRIVER = "dobs.csi.digitalocean.com";

/** Returns the name of the VolumeSnapshotClass and of the backup job's other cluster-scoped objects. */
export const clusterWideName = (namespace: string): string => `${BACKUP}-${namespace}`;

/** The name of a restore's temporary objects, such as the ConfigMap with its progress. job/loop.cjs has a copy. */
export const RESTORE = "doks-nginx-restore";
