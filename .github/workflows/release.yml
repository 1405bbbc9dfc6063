name: release

on:
  push:
    tags: ["v*"]

permissions:
  contents: write
  id-token: write

jobs:
  release:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v4
      - uses: denoland/setup-deno@v2
        with:
          deno-version: 2.9.6
      - name: Check that the tag is the version
        run: test "spoolbox ${GITHUB_REF_NAME#v}" = "$(deno run -A cli.ts --version)"
      - name: Install the servers that the tests use
        run: sudo bash .ci/install
      - run: deno task check
      - name: Compile, test the executable, and publish to JSR
        run: deno task release
      - name: Attach the executables and the npm package
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          npm pack --pack-destination dist/release
          gh release create "$GITHUB_REF_NAME" --notes-file CHANGELOG.md dist/release/*
