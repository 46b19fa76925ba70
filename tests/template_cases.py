"""Small templates, one construct at a time. jinja2 supplies what each must give."""

VARIABLES = {
    "text": ' \u3000Héllo,\twörld 🙂 it\'s\n\n"fine"\\\x00\x7f\xa0\u200b\u2028\x1c ',
    "numbers": [3, 1, 2, 1],
    "floats": [0.1, 1e16, 1e15, 1e-5, 1e-4, -0.0, 2.0, 1 / 3, 1e100, 5e-324, 123456.789],
    "people": [
        {"name": "bo", "age": 30, "pet": {"kind": "cat"}},
        {"name": "Al", "age": 25, "pet": {"kind": "dog"}},
        {"name": "al", "age": 30, "pet": {}, "admin": True},
    ],
    "nested": {"b": [1, None, True, [], {}], "a": {"items": "own", "é": "<&>"}},
}

EXPRESSIONS = r"""
1 + 2 * 3 - 4 / 8, 7 // 2, -7 // 2, 7 % -3, -7 % 3, 2 ** 3 ** 2, 2 ** -1, -2 ** 2, +1, - -1
7.5 // 2, -7.5 // 2, -7.5 % 2, 4.0 % -2, 1e3, 1_000, 0x1f, 0o17, 0b11, 1.5e-3, true + true, 6 / 3
1 ~ 2 * 3 ~ none ~ missing ~ [1] ~ 1.0, 'ab' * 2, 2 * [1], 'a' * -1, [1] + [2], (1,) + (2,)
1 < 2 < 3, 3 > 2 > 2, 1 == 1.0 == true, 'a' <= 'a', 'é' > 'z', [1, 2] < [1, 3], [1] >= [1, 0]
[1] == (1,), {'a': 1, 'b': 2} == {'b': 2, 'a': 1}, missing == other, none != missing, 1 != '1'
0 or '' or 'x', 1 and [] and 2, not 1 == 2, not missing, 'a' if 0 else 'b' if 1 else 'c'
('a' if false) is undefined, 'a' 'b' "c", (), (1,), [1, 2,], {'a': 1, 'a': 2,}, {1: {2: 3}}
'a' in 'cat', '' in '', 1 in numbers, 'a' not in nested, 'x' in missing, not 5 in numbers
'\n\t\\\'\"\x41\u00e9\U0001f642\101\0\q\a\b\f\v', "it's", '"', '}} %}'
text, [text], nested, floats, none, true, False, None, missing, [missing]
text[2], text[-3], text[99], text[2:7], text[::-1], text[-9:-2:2], text[5:2], text[9:1:-3]
numbers[1:], numbers[:-1], numbers[::-1], numbers[-99:99], numbers[::99], numbers[none:2], [][1:]
numbers.0, people.1.pet.kind, [[1, 2]].0.1, numbers[9], numbers['a'], none.a, nested[1], 1 .a
nested.a['items'], nested.a.items is callable, nested['get']('x', 2), nested.get('x')
nested.keys() | list, nested.values() | list, nested.a.items() | list, nested | items | list
text.strip(), text.lstrip(), text.rstrip(), 'éaé'.strip('é'), 'aa'.strip('a'), ' a'.strip('')
text.split(), text.split(none, 2), text.split('l'), text.split('l', 1), ''.split(), ''.split(',')
text.rsplit(), text.rsplit(none, 2), text.rsplit('l', 2), 'aaa'.rsplit('aa'), ' a '.split(none, 0)
text.splitlines(), 'a\r\nb\rc\n'.splitlines(true), 'a b'.split(maxsplit=1), '-'.join('abc')
text.startswith(' '), 'abc'.endswith(('x', 'bc')), 'a'.endswith('ba'), 'abc'.removeprefix('a')
'abc'.removesuffix('bc'), 'abc'.removesuffix('x'), text.count('l'), 'éa'.count('')
text.find('w'), text.rfind('l'), text.find('l', 6), text.find('?'), text.find('e', -12)
text.index('w'), text.index('l', 6), text.rindex('l')
text.replace('l', 'LL'), text.replace('l', '', 2), 'éa'.replace('', '-'), 121 | replace(1, 3)
text.upper(), text.lower(), text.title(), 'hÉllo wORLD'.capitalize(), 'straße'.upper()
'ΟΔΟΣ Σ'.lower(), "it's a-b (c) d_e" | title, 'aB' | upper, 'aB' | lower, 'aB' | capitalize
'{} {{}} {}'.format(1, 'é'), '{1}{0}{x}'.format('a', 'b', x=[1]), '%s %d%%' % ('a', 2), '%s' % [1]
'%s-%s' | format(1, 2), numbers.count(1), numbers.index(2)
text | trim, 'xax' | trim('x'), 12 | trim, missing | trim, none | string, missing | string
missing | default('a'), none | default('a'), '' | d('a', true), missing | default, missing | d(none)
text | length, numbers | count, nested | length, missing | length, 'éa' | list, nested | list
numbers | first, numbers | last, 'éa' | first, nested | last, [] | first, missing | first
numbers | join, numbers | join(', '), people | join('/', attribute='pet.kind'), missing | join
numbers | reverse | list, 'aé' | reverse, numbers | sort, numbers | sort(reverse=true)
people | sort(attribute='name'), people | sort(true, true, 'age'), ['b', 'C', 'a'] | sort
nested | dictsort, {'a': 2, 'b': 1} | dictsort(by='value'), {'a': 1, 'B': 2} | dictsort(true)
numbers | unique | list, people | unique(attribute='name') | list, numbers | sum, [] | max
numbers | min, people | max(attribute='age'), people | sum('age', 1), ['B', 'a'] | max
people | map(attribute='pet.kind', default='no') | list, numbers | map('replace', 1, 'x') | list
numbers | select('odd') | list, numbers | reject('>', 1) | list, [0, 1, ''] | select | list
people | selectattr('admin') | list, people | rejectattr('age', 'equalto', 30) | list
people | selectattr('name', 'in', ['bo']) | first, none | select | list, not [] | select
'12' | int, ' -1.9 ' | int, 'x' | int, 'x' | int(7), 2.9 | int, true | int, none | int, '0x1' | int
'1.5' | float, 2 | float, 'x' | float, 'inf' | float, -3 | abs, -1.5 | abs, true | abs
2.5 | round, 3.5 | round, 2.675 | round(2), 7 | round
'a\nb\n\nc\n' | indent, 'a\n\nb' | indent(2, true), 'a\n\nb' | indent('> ', blank=true), '' | indent
('<a>' | e | e) ~ '', ('<' + '"' | safe + "'") ~ '', '<' ~ '>' | safe
text | tojson, nested | tojson, floats | tojson, (1, 2) | tojson, {1: 2, none: 3, true: 4} | tojson
nested | tojson(indent=4), nested | tojson(indent=0), [1] | tojson(indent='\t'), text | tojson(true)
nested | tojson(separators=(',', ':'), sort_keys=true), ['nan' | float, '-inf' | float] | tojson
4 is even, 3 is odd, 9 is divisibleby 3, 9 is divisibleby(2), 1 is in numbers, 1 is not eq 2
1 is ne 1, 1 is lt 2, 1 is le 1, 1 is gt 1, 1 is ge 1, 1 is lessthan 0, 1 is greaterthan 0
false is sameas false, 0 is sameas false, numbers is sameas numbers, [1] is sameas [1]
range(3) | list, range(1, 4) | list, range(5, 0, -2) | list, range(0) | list
dict(a=1), dict(nested.a, b=2), dict([(1, 2)]), namespace(a=1), namespace({'a': 1}).a
tools, documents, add_generation_prompt, bos_token is defined, strftime_now is defined
strftime_now('%B %d, %Y é %%'), strftime_now('')
""".strip().split("\n")

KINDS = "[missing, none, true, false, 0, 1.5, '', [], (), {}, [] | select, namespace(), range]"
KIND_TESTS = """defined undefined none boolean true false integer float number string mapping
iterable sequence callable""".split()  # noqa: SIM905

STATEMENTS = [
    "",
    "a\r\nb\rc\n\n",
    "{ a } {{ '{{' }} {",
    "a {# b\n #} c\n  {# d #}\n e {#- f -#} g {#+ h +#}\n{#-#} i",
    "  {% if true %}\n\ta\n\u3000 {% endif %}  \n  {{ 1 }}\n  {%+ if true +%}\nb {% endif %}\n\nc",
    "a \n {%- if true -%} \n b \xa0{{- 1 -}}\u2003\n{% endif %}  {% if true %}c{% endif %}",
    "  {% raw %}\n{{ a }}{% if %}\n  {% endraw %}\nb {%- raw -%} c {%- endraw -%} d",
    "{{ 'a\\\nb\nc' }}{{ {'a': {'b': 1}}}}{{ 1, 2 }}{{ 1, }}",
    "{% for n in numbers %}{% if n == 1: %}a{% elif n == 2 %}b{% else %}c{% endif %}{% endfor %}",
    "{% for n in numbers if n != 2 %}{{ loop.index, loop.index0, loop.first, loop.last, "
    "loop.length, loop.revindex, loop.revindex0, loop.previtem, loop.nextitem, loop.depth, "
    "loop.cycle('a', 'b') }}{% endfor %}",
    "{% for n in numbers if n > 5 %}a{% else %}b{% endfor %}{% for n in missing %}c{% endfor %}",
    "{% for n in numbers %}{% break %}{% else %}a{% endfor %}",
    "{% for n in numbers %}{% if n == 1 %}{% continue %}{% endif %}{{ n }}{% for c in 'éa' %}"
    "{{ c }}{{ loop.index }}{% break %}{% endfor %}{{ loop.index }}{% endfor %}",
    "{% for k, v in nested.items() %}{{ k }}{{ v }}{% endfor %}"
    "{% for a, (b, c) in [(1, 'xy')] %}{{ c }}{% endfor %}{% for k in nested %}{{ k }}{% endfor %}",
    "{% set x = 1 %}{% for n in numbers %}{{ x }}{% set x = x + n %}{{ x }}{% endfor %}{{ x, n }}",
    "{% for n in numbers %}{{ y }}{% if n == 3 %}{% set y = 1 %}{% endif %}{{ y }}.{% endfor %}",
    "{% set ns = namespace(stop=false) %}{% for n in numbers if not ns.stop %}{{ n }}"
    "{% set ns.stop = n == 1 %}{% endfor %}",
    "{% set a, b = 1, 2 %}{% set numbers = numbers[1:] %}{{ b, a, numbers }}",
    "{% set a = 'x' + 'y' %}{% set b = a + '1' %}{% set c = a + '2' %}{{ a, b, c, b + b }}",
    "{% set a = [1] + [2] %}{% set b = a + [3] %}{% set c = a + [4] %}{{ a, b, c, b + b }}",
    "{% set odd = numbers | select('odd') %}{{ odd | list }}{{ odd | list }}",
    "{% set a | trim | upper %} x{% set b = 1 %}{{ b }} {% endset %}{{ a }}{{ b }}",
    "{% filter upper | replace('A', 'b') %}a{{ 'c' }}{% endfilter %}",
    "{% generation %}\na{% set x = 1 %}{% endgeneration %}{{ x }}",
    "{% macro m(a, b=2, c=b) %}{{ a, b, c, late, n }}{% set late = 0 %}{% endmacro %}"
    "{% set late = 1 %}{% for n in [9] %}{{ m(1) }}{{ m(c=5) }}{{ m(1, 3) | length }}{% endfor %}",
    "{% macro down(n) %}{{ n }}{{ down(n - 1) if n }}{% endmacro %}{{ down(30) }}",
    "{% if false %}{{ 1 | no_such_filter }}{% endif %}",
    "{{ " + " + ".join(["'a'"] * 100) + " }}",
]

TEMPLATES = [
    *(f"{{{{ [{expression}] }}}}" for expression in EXPRESSIONS),
    *(f"{{% for v in {KINDS} %}}{{{{ v is {test} }}}}{{% endfor %}}" for test in KIND_TESTS),
    *STATEMENTS,
]

# jinja2 fails on each of these too.
FAULTY = [
    ("\n\n{{ 1 | frobnicate }}", "line 3: the filter 'frobnicate' is not supported"),
    ("\n{{ 1 is frobbed }}", "line 2: the test 'frobbed' is not supported"),
    ("{#\n#}\n{% include 'a' %}", "line 3: the statement 'include' is not supported"),
    ("{{ raise_exception('roles must ' + 'alternate') }}", "line 1: roles must alternate"),
    ("{{ 'a'.index('b') }}", "substring not found"),
    ("{{ missing.a }}", "'missing' is undefined"),
    ("{{ 'a' + nested.nothing }}", "'nothing' is undefined"),
    ("{{ numbers.append(1) }}", "'append' is undefined"),
    ("{{ 'a' + 1 }}", "expected a string, not an integer"),
    ("{{ 'a' < 1 }}", "cannot order"),
    ("{{ 1 // 0 }}", "division by zero"),
    ("{{ numbers[::0] }}", "step is zero"),
    ("{{ 'a'.split('') }}", "empty string"),
    ("{{ missing | tojson }}", "'missing' is undefined"),
    ("{{ none | length }}", "not None"),
    ("{{ numbers | select | length }}", "not a generator"),
    ("{{ 'a' | replace('a') }}", "needs the argument 'new'"),
    ("{{ 'a' | trim(width=1) }}", "does not take these arguments"),
    ("{% macro m() %}{% endmacro %}{{ m(1) }}", "does not take these arguments"),
    ("{% set nested.a = 1 %}", "expected a namespace"),
    ("{% set a, b = [1] %}", "cannot unpack"),
    ("{% for a in none %}{% endfor %}", "not None"),
    ("{% if true %}", "expected 'endif'"),
    ("{% for a in b %}{% endif %}", "expected 'endfor'"),
    ("{% endfor %}", "found 'endfor'"),
    ("{% break %}", "outside a loop"),
    ("{{ 1 + }}", "expected an expression"),
    ("{{ 1 ? 2 }}", "unexpected character '?'"),
    ("{{ '\\x4' }}", "malformed escape"),
    ("\n{{ 'a\n }}", "line 2: a string is never closed"),
    ("{{ (1", "never closed"),
    ("{# a", "never closed"),
    ("{% raw %}a", "never closed"),
    ("{{ range(100001) }}", "over 100000"),
]

DOUBLING = (
    "{%% set ns = namespace(x=%s) %%}{%% for i in range(%d) %%}{%% set ns.x = %s %%}{%% endfor %%}"
)

# Past a limit of ours.
RUNAWAY = [
    ("{{ " + "(" * 5000 + "1" + ")" * 5000 + " }}", "nested too deeply"),
    ("{{ " + "not " * 5000 + "1 }}", "nested too deeply"),
    ("{{ 1" + " + 1" * 5000 + " }}", "nested too deeply"),
    ("{% if 1 %}" * 5000, "nested too deeply"),
    ("{% macro m() %}{{ m() }}{% endmacro %}{{ m() }}", "nested too deeply"),
    ("{% set ns = namespace() %}{% set ns.x = ns %}{{ ns }}", "nested too deeply"),
    (DOUBLING % ("1", 5000, "[ns.x]") + "{{ ns.x | tojson }}", "nested too deeply"),
    (DOUBLING % ("'a'", 99, "ns.x + ns.x"), "over 1024 MiB"),
    ("{% set s = 'a' * 1000000 %}{% for i in range(99999) %}{{ 'b' in s }}{% endfor %}", "steps"),
    ("{{ 'a' * 10 ** 15 }}", "steps"),
    ("{{ 2 ** 64 }}", "more than 64 bits"),
    ("a" * (2**20 + 1), "over 1 MiB"),
]
