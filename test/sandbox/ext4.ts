// A real ext4 file system in a sparse file, on a loop device that the kernel frees with the last mount.
import fs from "node:fs";
import execa from "execa";

/** DigitalOcean's driver formats with no option but -F, which gives a gibibyte 65,536 inodes. */
export function mountExt4(image: string, folder: string, mebibytes: number): void {
  fs.writeFileSync(image, "");
  fs.truncateSync(image, mebibytes * 2 ** 20);
  execa.sync("mkfs.ext4", ["-F", image]);
  execa.sync("mount", ["--mkdir", "-o", "loop", image, folder]);
}

/** Returns false if the kernel refuses, as it does to a process without CAP_SYS_RESOURCE. */
export function growMountedExt4(image: string, folder: string, mebibytes: number): boolean {
  const device = execa.sync("findmnt", ["--noheadings", "--output=SOURCE", folder]).stdout;
  fs.truncateSync(image, mebibytes * 2 ** 20);
  execa.sync("losetup", ["--set-capacity", device]);
  return !execa.sync("resize2fs", [device], { reject: false }).failed;
}

/** This needs no such capability, but nothing may use the file system meanwhile. */
export function growUnmountedExt4(image: string, folder: string, mebibytes: number): void {
  execa.sync("umount", [folder]);
  fs.truncateSync(image, mebibytes * 2 ** 20);
  execa.sync("resize2fs", ["-f", image]);
  execa.sync("mount", ["-o", "loop", image, folder]);
}
