-- The forms of generated CEL expressions, by the type that they give. $type stands for a value.
local forms = {}

---Adds the forms, which a ";" or a line break separates. Each is added once for each word of
---`each`, which takes the place of "@" in it and in the type.
local function add(type_name, text, each)
  for word in (each or "-"):gmatch "%S+" do
    local name = type_name:gsub("@", { ["@"] = word })
    forms[name] = forms[name] or {}
    for form in text:gmatch "[^;%s][^;\n]*" do
      table.insert(forms[name], (form:gsub("@", { ["@"] = word })))
    end
  end
end

local ORDERED = "bool int uint double string bytes timestamp duration"

add("bool", "$@ < $@; $@ <= $@; $@ > $@; $@ >= $@; $@ == $@; $@ != $@; $@ in [$@, $@]", ORDERED)
add("bool", "optional.ofNonZeroValue($@).hasValue()", ORDERED)
add("@", "$bool ? $@ : $@; @($@)", ORDERED)
add("@", "[$@, $@].min(); [$@, $@, $@].max()", "bool int uint double timestamp duration")
add("bool", "[$@, $@, $@].isSorted()", "bool int uint double timestamp duration")
add("string", "$strings.min(); $strings.max()")
add("bytes", "$blobs.min(); $blobs.max()")
add("bool", "$strings.isSorted(); $blobs.isSorted()")
add("bool", "$@ == $@", "quantity ip cidr semver")
add(
  "@",
  "$@ + $@; $@ - $@; [$@, $@].sum(); [$@].filter(x, $bool).sum() + $@",
  "int uint double duration"
)
add("@", "$@ * $@; $@ / $@; $@ + $@ * $@ - $@; @($numeral)", "int uint double")
add("bool", "$int @ $uint; $uint @ $double; $double @ $int", "< <= > >=")
add("bool", "dyn($int) @ $uint; dyn($uint) @ $double; dyn($double) @ $int; $choice @ $int", "== !=")
add("bool", "$@ == $@; $@ != $@", "ints strings set map optional choice url")
add("bool", "optional.ofNonZeroValue($@).hasValue(); type($@) == list", "ints set")
add("bool", "type($choice) == @; type(dyn($double)) == @", "int string double null_type type")
add(
  "bool",
  [[
  !$bool; !!$bool; $bool && $bool; $bool || $bool; $bool || $bool && $bool; bool($numeral)
  1 / $small > 0 || $bool; $bool && 1 / $small > 0; 1 / $small > 0 && $bool && 1 % $small == 0
  $choice > $small; $choice == $numeral; dyn($int) == null
  type($timestamp) == google.protobuf.Timestamp
  $string.contains($string); $string.startsWith($string); $string.endsWith($string)
  $string.matches($regex); matches($string, $regex)
  $small in $ints; $string in $map; dyn($double) in {1: 2, 0: 3}; dyn($uint) in [1, 2]
  $ints.all(x, 1 / x > 0); $ints.exists(x, 1 / x < 0); $ints.exists_one(x, 7 / x == 7)
  $map.all(k, k != $string); $map.exists(k, k == $string); $map.exists_one(k, k.size() == $small)
  $ints.all(i, x, i < x); $map.exists(k, v, 1 / v == 1); $ints.existsOne(i, x, i == x)
  $map.exists_one(k, v, v > $small); $ints.all(x, $ints.exists(x, x > 1) || x == 1)
  sets.contains($ints, $ints); sets.equivalent($ints, $ints); sets.intersects($ints, $ints)
  $set == $ints; $ints == $set; $set + $ints == $set; dyn($ports) + dyn($ports) == dyn($ports)
  dyn($ports) == $ports; dyn($object) == $object; dyn($object) != $object; $ints.isSorted()
  has($map.a); has($object.maybe); has($object.__namespace__); has($object.inner.port)
  has($object.?inner.port); has(dyn($object).other); has(dyn($int).a)
  optional.ofNonZeroValue($map).hasValue()
  $optional.hasValue(); $date < $timestamp
  isQuantity($amount); $quantity.isInteger(); $quantity.isLessThan($quantity)
  $quantity.isGreaterThan($quantity)
  isURL($link); isIP($address); isCIDR($block); ip.isCanonical($address); type($ip) == net.IP
  $ip.isUnspecified(); $ip.isLoopback(); $ip.isLinkLocalUnicast(); $ip.isLinkLocalMulticast()
  $ip.isGlobalUnicast()
  $cidr.containsIP($ip); $cidr.containsIP($address); $cidr.containsCIDR($cidr)
  $cidr.containsCIDR($block)
  isSemver($release); isSemver($release, $bool); $semver.isLessThan($semver)
  $semver.isGreaterThan($semver)
  format.named($kind).hasValue(); format.named($kind).value().validate($name).hasValue()
  format.uri().validate($link).hasValue()
]]
)
add(
  "bool",
  "format.@().validate($name).hasValue()",
  [[
  dns1123Label dns1123Subdomain dns1035Label dns1123LabelPrefix dns1123SubdomainPrefix
  dns1035LabelPrefix qualifiedName labelValue uri uuid byte date datetime]]
)

add("int", "size($@); $@.size()", "string bytes ints map")
add("int", "int($@)", "uint double timestamp duration choice")
add(
  "int",
  "$timestamp.get@(); $timestamp.get@($zone)",
  [[
  FullYear Month DayOfYear DayOfMonth Date DayOfWeek Hours Minutes Seconds Milliseconds]]
)
add("int", "$duration.get@()", "Hours Minutes Seconds Milliseconds")
add("int", "$string.@($string); $string.@($string, $small); $ints.@($small)", "indexOf lastIndexOf")
add(
  "int",
  [[
  -$int; --$int; $int % $int; $choice + 1; $ints[$small]; $ints[dyn($uint)]; $ints[dyn($double)]
  $ints.sum(); $ints.min(); $ints.max(); $map[$string]; $map.a; $map.a__dash__b
  {$small: 1, $small: 2}[$small]
  $object.a__dash__b; $object.a__dot__b__slash__c; $object.a__underscores__b; $object.maybe
  $object.inner.port
  $optional.value(); $optional.orValue($int); $map.filter(k, k != $string).size()
  $map.map(k, size(k)).sum()
  $map.transformList(k, v, v).sum()
  sign($quantity); $quantity.asInteger(); $quantity.compareTo($quantity)
  $ip.family(); $cidr.prefixLength(); $semver.major(); $semver.minor(); $semver.patch()
  $semver.compareTo($semver)
]]
)
add("uint", "$uint % $uint; uint($int); uint($double)")
add(
  "double",
  "-$double; double($int); double($uint); $doubles.sum() + 0.5; $quantity.asApproximateFloat()"
)
add("bytes", "$bytes + $bytes; bytes($string)")
add(
  "timestamp",
  "timestamp($moment); timestamp($int); $timestamp + $duration; $duration + $timestamp"
)
add("timestamp", "$timestamp - $duration; $date + $duration")
add("duration", "duration($period); $timestamp - $timestamp")

add("string", "string($@)", "bool int uint double bytes timestamp duration ip cidr choice")
add("string", "'<%s>'.format([$@]); '%s'.format([[$@]])", ORDERED)
add("string", "'%@'.format([$int]); '%@%%'.format([$uint]); '%@'.format([$choice])", "d b o x X")
add("string", "'%@'.format([$double])", "f .0f .2f e .3e .20e")
add("string", "$url.get@()", "Scheme Host Hostname Port EscapedPath")
add(
  "string",
  [==[
  $string + $string; $string.charAt($small); $string.lowerAscii(); $string.upperAscii()
  $string.trim()
  $string.substring($small); $string.substring($small, $small); strings.quote($string)
  $string.find($regex)
  $string.replace($string, $string); $string.replace($string, $string, $small)
  $string.replace('', $string, $small)
  $strings.join(); $strings.join($string); $object.__namespace__; $object.namespace
  '%x %X %b'.format([$string, $bytes, $bool]); '%s %s'.format([null, type($choice)])
  ('%' + $string).format([1])
  '%s'.format([{$int: $bool, $int: true}]); '%s'.format([$url.getQuery()]); '%s'.format([$doubles])
]==]
)
add(
  "strings",
  [[
  [$string, $string]; $string.split($string); $string.split($string, $small)
  $string.split('', $small)
  $string.findAll($regex); $string.findAll($regex, $small); $ports.map(p, p.name)
]]
)
add(
  "ints",
  [[
  [$int, $int,]; [?$optional, $int]; $ints + $ints; $set + $ints; $ints.filter(x, 2 / x > 0)
  $ints.map(x, x * $small); $ints.map(x, x != 0, 6 / x); $ints.transformList(i, x, i + x)
  $ints.transformList(i, x, i > 0, x); [$optional, $optional].unwrapOpt()
  optional.unwrap([$optional])
  ($ports + dyn($ports)).map(p, p.?port.orValue(-1))
]]
)
add(
  "map",
  [[
  {$string: $int, $string: $int}; {'a': 1, ?$string: $optional}; $map.transformMap(k, v, 6 / v)
  $map.transformMap(k, v, v > 0, size(k)); $strings.transformMapEntry(i, s, {s: i})
  $map.transformMapEntry(k, v, v > 0, {k + 'x': v})
]]
)
add(
  "optional",
  [[
  optional.of($int); $bool ? optional.none() : optional.of($small); optional.ofNonZeroValue($small)
  $map.?a; $map[?$string]; $ints[?$small]; $object.?inner.port; $object.?maybe; $ints.first()
  $ints.last()
  optional.of($ints)[$small]; $optional.or($optional); $optional.optMap(x, 6 / x)
  $optional.optFlatMap(x, $ints[?x])
]]
)
add(
  "quantity",
  "quantity($amount); quantity($amount).@(quantity($amount)); quantity($amount).@($int)",
  "add sub"
)
add("url", "url($link)")
add("ip", "ip($address); cidr($block).ip()")
add("cidr", "cidr($block); cidr($block).masked()")
add("semver", "semver($release); semver($release, true)")

return forms
