#!/bin/sh
# npm's `prepare`: makes the bundles and the types that the package ships.
set -e
npm exec --yes --global=false -- deno@2.9.6 task bundle:npm

# `npm install -g GIT_URL` prepares in a temporary clone, installs that as a link by mistake, and
# then unpacks the package through the link into the clone, which it deletes. A directory in the
# link's place, with the dependencies that the link displaced, keeps the package.
link="$npm_config_global_prefix/lib/node_modules/$npm_package_name"
case "$(pwd -P)" in
  */_cacache/tmp/*)
    if [ -L "$link" ] && [ "$(readlink -f "$link")" = "$(pwd -P)" ]; then
      rm "$link"
      mkdir "$link"
      cp package.json "$link"
      npm install --global=false --prefix "$link" --ignore-scripts --no-package-lock
    fi
    ;;
esac
