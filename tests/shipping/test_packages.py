"""The tarball and the .deb files. Nothing is installed on this machine: they are only unpacked."""

import re
import unittest
from pathlib import Path

from installed import BUILD, HAS_CUDA, PACKAGES, InstalledTest, run, setting, temporary_folder

VERSION = setting("CMAKE_PROJECT_VERSION")


class PackageTest(InstalledTest):
    def packages(self, generator):
        if PACKAGES:
            return Path(PACKAGES)
        folder = temporary_folder(self.addCleanup)
        config = BUILD / "CPackConfig.cmake"
        run(setting("CMAKE_CPACK_COMMAND"), "--config", config, "-G", generator, "-B", folder)
        return folder

    def test_the_tarball_carries_its_libraries(self):
        (tarball,) = self.packages("TGZ").glob("*.tar.gz")
        run("tar", "-xzf", tarball, "-C", self.folder)
        (prefix,) = self.folder.iterdir()
        self.assertEqual(f"{prefix.name}.tar.gz", tarball.name)
        self.assert_carries_its_libraries(prefix)
        self.assert_is_documented(prefix)
        self.assertEqual((prefix / "lib/graphplace/graphplace-cuda.so").exists(), HAS_CUDA)
        self.assertTrue((prefix / "include/graphplace/audit.h").exists())

    @unittest.skipUnless(Path("/etc/debian_version").exists(), "not Debian")
    def test_the_debs_depend_on_what_they_load_and_on_nothing_of_cuda(self):
        debs = {path.name.split("_")[0]: path for path in self.packages("DEB").glob("*.deb")}
        names = {"graphplace", "graphplace-dev", *(["graphplace-cuda"] if HAS_CUDA else [])}
        self.assertEqual(set(debs), names)
        depends = {name: run("dpkg-deb", "-f", debs[name], "Depends").stdout for name in debs}
        for name in names:
            self.assertNotRegex(depends[name], "cuda|cublas|cudnn|nvidia")
        for name in names - {"graphplace"}:
            self.assertIn(f"graphplace (= {VERSION})", depends[name])

        run("dpkg-deb", "--extract", debs["graphplace"], self.folder)
        prefix = self.folder / "usr"
        (module,) = (prefix / "lib/graphplace").iterdir()
        loaded = self.assert_audits(prefix / "bin/graphplace", prefix)
        self.assert_is_documented(prefix, "share/zsh/vendor-completions/_graphplace")
        dynamic = run("readelf", "--dynamic", module, prefix / "bin/graphplace").stdout
        needed = set(re.findall(r"Shared library: \[(.+)\]", dynamic))
        declared = re.findall(r"(?:^|, )([^\s,]+)", depends["graphplace"])
        provided = {Path(line).name for line in run("dpkg", "-L", *declared).stdout.splitlines()}
        # A library from outside Debian's folders is the builder's to provide.
        from_debian = {path.name for path in loaded if re.match("(/usr)?/lib/", str(path))}
        self.assertIn("libc.so.6", needed & from_debian)
        self.assertLessEqual(needed & from_debian, provided)
