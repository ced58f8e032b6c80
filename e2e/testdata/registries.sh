# Lays out one tiny package for each registry, under the names of the hosts that serve it.
archive() {
  python3 -c '
import sys, zipfile
with zipfile.ZipFile(sys.argv[1], "w") as archive:
    for path in sys.argv[2:]: archive.write(path)' "$@"
}

mkdir -p package registry.npmjs.org/@scope pypi.org/simple/tiny files.pythonhosted.org \
  tiny-1.0.dist-info example.com/tiny@v1.0.0 proxy.golang.org/example.com/tiny/@v

echo '{"name": "@scope/tiny", "version": "1.0.0"}' > package/package.json
echo 'console.log("hello")' > package/index.js
tar czf registry.npmjs.org/tiny.tgz package
echo '{"name": "@scope/tiny", "dist-tags": {"latest": "1.0.0"}, "versions": {"1.0.0":
  {"name": "@scope/tiny", "version": "1.0.0", "dist": {"tarball": "https://registry.npmjs.org/tiny.tgz"}}}}' > registry.npmjs.org/@scope/tiny

echo 'print("hello")' > tiny.py
printf 'Metadata-Version: 2.1\nName: tiny\nVersion: 1.0\n' > tiny-1.0.dist-info/METADATA
printf 'Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n' > tiny-1.0.dist-info/WHEEL
touch tiny-1.0.dist-info/RECORD
wheel=files.pythonhosted.org/tiny-1.0-py3-none-any.whl
archive $wheel tiny.py tiny-1.0.dist-info/*
echo "<!DOCTYPE html><a href='https://$wheel'>${wheel#*/}</a>" > pypi.org/simple/tiny/index.html

module=proxy.golang.org/example.com/tiny/@v/v1.0.0
echo 'module example.com/tiny' | tee $module.mod > example.com/tiny@v1.0.0/go.mod
echo hello > example.com/tiny@v1.0.0/f
echo '{"Version": "v1.0.0"}' > $module.info
archive $module.zip example.com/*/*
