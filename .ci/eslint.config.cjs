// The type checker knows the browser's names, so it reports undefined ones.
module.exports = [require("@eslint/js").configs.recommended, { rules: { "no-undef": "off" } }];
