{# Made by `python -m geofair_db.engines.dbt` from 17848b8062815832. Do not edit it. #}

{% macro engine() %}
{% set engines = {
    "duckdb": {
        "name": "duckdb",
        "quote": "\"",
        "bare_case": none,
        "escapes": "chr",
        "double": "double",
        "text": "varchar",
        "bigint": "bigint",
        "integer": "integer",
        "text_hash": "cast('0x' || substr(md5({}), 1, 7) as bigint)",
        "scatter": "hash({})",
        "fail": "error({})",
        "maybe_integer": "try_cast({0} as bigint)",
        "by_bytes": "{} collate \"C\"",
        "any_row": "exists (\n{}\n)",
        "settings": "",
        "takes_hints": false,
        "folded": "regexp_replace(replace(lower(replace(nfc_normalize({}), chr(304), 'i' || chr(775))), chr(962), chr(963)), '[[:space:]\\pZ]+', ' ', 'g')",
        "likeness": "icu_sort_key({}, 'und-u-ks-level2')",
        "floor": "floor({})",
        "once": "",
        "forgets_keys": false
    },
    "postgres": {
        "name": "postgres",
        "quote": "\"",
        "bare_case": "lower",
        "escapes": "chr",
        "double": "double precision",
        "text": "text",
        "bigint": "bigint",
        "integer": "integer",
        "text_hash": "cast(cast('x' || substr(md5({}), 1, 7) as bit(28)) as bigint)",
        "scatter": "hashtext({})",
        "fail": "cast(cast({} as integer) as text)",
        "maybe_integer": "case when {0} ~ '^-?[0-9]{{1,19}}$' then case when cast({0} as numeric) between -9223372036854775808 and 9223372036854775807 then cast({0} as bigint) end end",
        "by_bytes": "{} collate \"C\"",
        "any_row": "exists (with found as materialized (\n{}\n) select 1 from found)",
        "settings": "",
        "takes_hints": false,
        "folded": "regexp_replace(replace(lower(normalize({}, nfkc) collate \"und-x-icu\"), chr(962), chr(963)), '[[:space:]]+', ' ', 'g')",
        "likeness": "{}",
        "floor": "floor({})",
        "once": "",
        "forgets_keys": true
    },
    "spark": {
        "name": "spark",
        "quote": "`",
        "bare_case": none,
        "escapes": "unicode",
        "double": "double",
        "text": "string",
        "bigint": "bigint",
        "integer": "integer",
        "text_hash": "cast(conv(substr(md5({}), 1, 7), 16, 10) as bigint)",
        "scatter": "hash({})",
        "fail": "cast(raise_error({}) as string)",
        "maybe_integer": "try_cast({0} as bigint)",
        "by_bytes": "{}",
        "any_row": "exists (\n{}\n)",
        "settings": "",
        "takes_hints": true,
        "folded": "regexp_replace(replace(lower({}), '\\u03c2', '\\u03c3'), '[\\\\s\\\\pZ]+', ' ')",
        "likeness": "collate({}, 'UNICODE_CI')",
        "floor": "case when abs({0}) < 1e16 then cast(floor({0}) as double) else {0} end",
        "once": "select inline((select collect_list(struct(*)) from (\n{}\n)))",
        "forgets_keys": false
    },
    "trino": {
        "name": "trino",
        "quote": "\"",
        "bare_case": none,
        "escapes": "chr",
        "double": "double",
        "text": "varchar",
        "bigint": "bigint",
        "integer": "integer",
        "text_hash": "from_base(substr(to_hex(md5(to_utf8({}))), 1, 7), 16)",
        "scatter": "crc32(to_utf8({}))",
        "fail": "cast(fail({}) as varchar)",
        "maybe_integer": "try_cast({0} as bigint)",
        "by_bytes": "{}",
        "any_row": "0 < (select count(*) from (\n{} limit 1\n) as found)",
        "settings": "",
        "takes_hints": false,
        "folded": none,
        "likeness": "{}",
        "floor": "floor({})",
        "once": "",
        "forgets_keys": false
    },
    "clickhouse": {
        "name": "clickhouse",
        "quote": "`",
        "bare_case": none,
        "escapes": "bytes",
        "double": "Float64",
        "text": "String",
        "bigint": "bigint",
        "integer": "integer",
        "text_hash": "toInt64(bitShiftRight(halfMD5({}), 36))",
        "scatter": "cityHash64({})",
        "fail": "toString(toInt32(ifNull({}, '0')))",
        "maybe_integer": "toInt64OrNull({0})",
        "by_bytes": "{}",
        "any_row": "exists (\n{}\n)",
        "settings": "settings join_use_nulls = 1, cast_keep_nullable = 1",
        "takes_hints": false,
        "folded": none,
        "likeness": "{}",
        "floor": "floor({})",
        "once": "",
        "forgets_keys": false
    },
    "bigquery": {
        "name": "bigquery",
        "quote": "`",
        "bare_case": none,
        "escapes": "unicode",
        "double": "float64",
        "text": "string",
        "bigint": "int64",
        "integer": "int64",
        "text_hash": "cast('0x' || substr(to_hex(md5({})), 1, 7) as int64)",
        "scatter": "farm_fingerprint({})",
        "fail": "error({})",
        "maybe_integer": "safe_cast({0} as int64)",
        "by_bytes": "{}",
        "any_row": "exists (\n{}\n)",
        "settings": "",
        "takes_hints": false,
        "folded": none,
        "likeness": "{}",
        "floor": "floor({})",
        "once": "",
        "forgets_keys": false
    },
    "snowflake": {
        "name": "snowflake",
        "quote": "\"",
        "bare_case": "upper",
        "escapes": "chr",
        "double": "double",
        "text": "varchar",
        "bigint": "bigint",
        "integer": "integer",
        "text_hash": "to_number(substr(md5({}), 1, 7), 'XXXXXXX')",
        "scatter": "hash({})",
        "fail": "cast(cast({} as integer) as varchar)",
        "maybe_integer": "try_cast({0} as bigint)",
        "by_bytes": "{}",
        "any_row": "0 < (select count(*) from (\n{} limit 1\n) as found)",
        "settings": "",
        "takes_hints": false,
        "folded": none,
        "likeness": "{}",
        "floor": "floor({})",
        "once": "",
        "forgets_keys": false
    }
} %}
{% set same_language = {"athena": "trino", "databricks": "spark"} %}
{{ return(engines.get(same_language.get(target.type, target.type), engines.postgres)) }}
{% endmacro %}

{% macro constants() %}
{% set constants = {
    "country_codes": "/AD/ /AE/ /AF/ /AG/ /AI/ /AL/ /AM/ /AO/ /AQ/ /AR/ /AS/ /AT/ /AU/ /AW/ /AX/ /AZ/ /BA/ /BB/ /BD/ /BE/ /BF/ /BG/ /BH/ /BI/ /BJ/ /BL/ /BM/ /BN/ /BO/ /BQ/ /BR/ /BS/ /BT/ /BV/ /BW/ /BY/ /BZ/ /CA/ /CC/ /CD/ /CF/ /CG/ /CH/ /CI/ /CK/ /CL/ /CM/ /CN/ /CO/ /CR/ /CU/ /CV/ /CW/ /CX/ /CY/ /CZ/ /DE/ /DJ/ /DK/ /DM/ /DO/ /DZ/ /EC/ /EE/ /EG/ /EH/ /ER/ /ES/ /ET/ /FI/ /FJ/ /FK/ /FM/ /FO/ /FR/ /GA/ /GB/ /GD/ /GE/ /GF/ /GG/ /GH/ /GI/ /GL/ /GM/ /GN/ /GP/ /GQ/ /GR/ /GS/ /GT/ /GU/ /GW/ /GY/ /HK/ /HM/ /HN/ /HR/ /HT/ /HU/ /ID/ /IE/ /IL/ /IM/ /IN/ /IO/ /IQ/ /IR/ /IS/ /IT/ /JE/ /JM/ /JO/ /JP/ /KE/ /KG/ /KH/ /KI/ /KM/ /KN/ /KP/ /KR/ /KW/ /KY/ /KZ/ /LA/ /LB/ /LC/ /LI/ /LK/ /LR/ /LS/ /LT/ /LU/ /LV/ /LY/ /MA/ /MC/ /MD/ /ME/ /MF/ /MG/ /MH/ /MK/ /ML/ /MM/ /MN/ /MO/ /MP/ /MQ/ /MR/ /MS/ /MT/ /MU/ /MV/ /MW/ /MX/ /MY/ /MZ/ /NA/ /NC/ /NE/ /NF/ /NG/ /NI/ /NL/ /NO/ /NP/ /NR/ /NU/ /NZ/ /OM/ /PA/ /PE/ /PF/ /PG/ /PH/ /PK/ /PL/ /PM/ /PN/ /PR/ /PS/ /PT/ /PW/ /PY/ /QA/ /RE/ /RO/ /RS/ /RU/ /RW/ /SA/ /SB/ /SC/ /SD/ /SE/ /SG/ /SH/ /SI/ /SJ/ /SK/ /SL/ /SM/ /SN/ /SO/ /SR/ /SS/ /ST/ /SV/ /SX/ /SY/ /SZ/ /TC/ /TD/ /TF/ /TG/ /TH/ /TJ/ /TK/ /TL/ /TM/ /TN/ /TO/ /TR/ /TT/ /TV/ /TW/ /TZ/ /UA/ /UG/ /UM/ /US/ /UY/ /UZ/ /VA/ /VC/ /VE/ /VG/ /VI/ /VN/ /VU/ /WF/ /WS/ /XK/ /YE/ /YT/ /ZA/ /ZM/ /ZW/ /AN/ /CSHH/ /CSXX/ /SU/ /XAH/ /XBI/ /XOE/ /XRE/ /YU/",
    "country_aliases": {
        "DD": "DE",
        "EL": "GR",
        "FX": "FR",
        "TP": "TL",
        "UK": "GB",
        "XC": "CSHH",
        "XG": "DE",
        "XI": "GB",
        "ZR": "CD",
        "\u30bd\u9023": "SU",
        "\u4e1c\u5fb7": "DE",
        "\u5185\u5730": "CN",
        "\u5317\u97e9": "KP",
        "\u5357\u97e9": "KR",
        "\u5927\u9646": "CN",
        "\u5927\u9678": "CN",
        "\u6771\u5fb7": "DE",
        "\u6c99\u7279": "SA",
        "\u6ce2\u9ed1": "BA",
        "\u6fb3\u9580": "MO",
        "\u6fb3\u95e8": "MO",
        "\u81fa\u7063": "TW",
        "\u82cf\u8054": "SU",
        "\u8607\u806f": "SU",
        "\u897f\u5fb7": "DE",
        "\u9999\u6e2f": "HK"
    },
    "blank_countries": [
        "'N/A'",
        "'#N/A'",
        "'<NA>'",
        "'NAN'",
        "'NULL'",
        "chr(92) || 'N'",
        "'-'",
        "''",
        "'XX'",
        "'ZZ'",
        "'UNKNOWN'"
    ],
    "blank_names": {
        "scheme": [
            "''"
        ],
        "group": [
            "'n/a'",
            "'#n/a'",
            "'<na>'",
            "'nan'",
            "'null'",
            "chr(92) || 'n'",
            "'-'",
            "''",
            "'unknown'"
        ],
        "segment": [
            "'n/a'",
            "'#n/a'",
            "'<na>'",
            "'nan'",
            "'null'",
            "chr(92) || 'n'",
            "'-'",
            "''"
        ]
    },
    "built_in_bases": [
        "items",
        "ratings"
    ],
    "lowest_score": -1e+38,
    "least_probability": 1e-300,
    "greatest_probability": 0.9999999999999999,
    "log_odds_steps": 68719476736.0,
    "most_unlabelled": 0.5,
    "max_tied_share": 0.1,
    "rounding": 1e-12,
    "tie_modulus": 2147483647,
    "step_pattern": "(?ms)^(geofair_\\w+) as \\(\\n(.*?)\\n\\),$",
    "not_code_pattern": "--.*|'[^']*'|\"[^\"]*\"|`[^`]*`",
    "layout": "layout 1",
    "item_layout": "item prices 1",
    "default_policy": {
        "k": 10,
        "protect_top": 0,
        "max_changes": none,
        "passes": "both",
        "loss": "score",
        "per_segment": false,
        "scored_by": "score",
        "ties_by": "number",
        "masks": false
    },
    "zero_rule": "the rule on scores of 0",
    "fit_settings": [
        "min_score",
        "price_step",
        "lowest",
        "highest",
        "widest_tie",
        "deepest",
        "holds_zeros"
    ],
    "policy_settings": [
        "k",
        "protect_top",
        "newcomers",
        "heaps",
        "unknown_key"
    ],
    "checksum_columns": [
        "run",
        "kind",
        "segment",
        "scheme",
        "group_name",
        "name"
    ]
} %}
{{ return(constants) }}
{% endmacro %}

{# sql/warehouse/candidates.sql.j2 #}

{# Read candidates or lists, and check those that reach a list. `order` is a PlainOrder of warehouse/specs.py. #}

{# The rows and columns that count. A null score becomes NaN, which sorts first and so meets the check. #}
{% macro candidate_rows(order, table) %}
{% set score = "cast(candidates.score as " ~ geofair.engine().double ~ ")" %}
{% set min_score = geofair.constants().lowest_score if order.min_score is none else order.min_score %}
select
    candidates.user_id,
    {% if order.reads_scores %}
    coalesce({{ score }}, {{ geofair.double("NaN") }}) as score,
    {% endif %}
    {% if order.input_order %}
    candidates.rank as input_rank,
    {% endif %}
    candidates.item_id
from {{ table }} as candidates
{% if order.reads_scores %}
{# With the filter on the bare column, a planner can see that it keeps most rows. #}
where {{ score }} >= {{ geofair.number(min_score) }}
    or candidates.score is null
{% endif %}
{% endmacro %}

{# The order of a user's candidates before any repair. #}
{% macro plain_order(order) -%}
    {{ "input_rank nulls first" if order.input_order else "score desc" }}, {% if order.numeric_items -%}
        cast(item_id as {{ geofair.engine().bigint }})
    {%- else -%}
        {{ geofair.engine().by_bytes.format(geofair.as_text("item_id")) }}
    {%- endif %}
{%- endmacro %}

{# A row's place in that order, from 1. #}
{% macro plain_rank(order) -%}
    row_number() over (partition by user_id order by {{ geofair.plain_order(order) }})
{%- endmacro %}

{#
    geofair_checked_lists: the rows of geofair_lists, with `model_score` on request. A row that a load would
    refuse stops the query. Scores below rank `unsigned_below` must not be negative. `more_faults` has other
    conditions with their messages, as SQL.
#}
{% macro checked_lists_step(order, unsigned_below=none, model_score=false, more_faults={}) %}
{% set user = "coalesce(" ~ geofair.as_text("user_id") ~ ", 'null')" %}
geofair_checked_lists as (
    -- A faulty row that reaches a list stops the query.
    select user_id, item_id, cast(rank as {{ geofair.engine().integer }}) as rank{{ "," if model_score }}
        {% if model_score %}
        {{ "score" if order.reads_scores else "cast(null as " ~ geofair.engine().double ~ ")" }} as model_score
        {% endif %}
    from (
        select
            *,
            case
                when user_id is null or item_id is null then 'has a row without an id'
                when count(*) over (partition by user_id, item_id) > 1 then 'has an item twice'
                {% if order.reads_scores %}
                when score >= {{ geofair.double("Infinity") }} then 'has a score that is null, NaN or infinite'
                {% endif %}
                {% if order.input_order %}
                when input_rank is null then 'has a row without a rank'
                when count(*) over (partition by user_id, input_rank) > 1 then 'has a rank twice'
                {% endif %}
                {% if unsigned_below is not none %}
                when score < 0 and rank > {{ unsigned_below }} then 'has a negative score, and the loss is relative'
                {% endif %}
                {% for condition, message in more_faults.items() %}
                when {{ condition }} then {{ message }}
                {% endfor %}
            end as fault
        from geofair_lists
    ) as lists
    where '' = case
        when fault is null then ''
        else {{ geofair.stop("'geofair: user ' || " ~ user ~ " || ' ' || fault") }}
    end
),
{% endmacro %}

{# sql/warehouse/disparity.sql.j2 #}

{#
    The query of `geofair sql --disparity`, which warehouse/disparity.py puts together. These steps stand in for
    the tables that the view reads. An argument named `stored_...` is a select of constants from the database.
#}

{# The last select. `fault_steps` stop it if they have a row. `basis` is SQL. #}
{% macro disparity_select(basis, per_segment, fault_steps) %}
select *
from {{ "geofair_disparity_by_segment" if per_segment else "geofair_disparity" }}
where basis = {{ basis }}
    {% if fault_steps %}
    and {{ geofair.no_faults(fault_steps) | indent(4) }}
    {% endif %}
order by {{ "segment, " if per_segment }}scheme, group_name
{% endmacro %}

{# The run and the weights of its ranks, which are logarithmic unless they are stored. #}
{% macro run_steps(ids, stored_run, stored_weights) %}
geofair_runs as (
    {{ stored_run | indent(4) }}
),

geofair_weight_by_rank as (
    select run, rank, weight
    {% if stored_weights %}
    from (
        {{ stored_weights | indent(8) }}
    ) as weights
    {% else %}
    from geofair_discounts
    {% endif %}
    cross join geofair_runs
),

geofair_outdated as (
    {{ geofair.no_rows(ids, ["run_id"]) | indent(4) }}
),

{# A warehouse's lists are no log. #}
geofair_batches as (
    {{ geofair.no_rows(ids, ["run_id", "day", "surface", "segment"]) | indent(4) }}
),

geofair_served_counts as (
    {{ geofair.no_rows(ids, [
        "run", "granularity", "day", "surface", "segment", "pooled", "profile_id", "rank", "slots", "clicks",
    ]) | indent(4) }}
),
{% endmacro %}

{# The groups that get a row: those of the database, and any that the warehouse adds. #}
{% macro group_steps(stored_groups) %}
{% set all_groups %}
{{ stored_groups }}
union
select scheme, group_name from geofair_memberships
{% endset %}
geofair_all_groups as (
    {{ geofair.computed_once(all_groups) | indent(4) }}
),

geofair_groups as (
    select scheme, group_name, coproductions
    from geofair_all_groups
    inner join geofair_scheme_rules using (scheme)
),

{{ geofair.profile_steps() }}
{% endmacro %}

{# For shares over all users, nobody needs a segment. #}
{% macro pooled_steps(ids, catalogue) %}
geofair_segments as (
    {{ geofair.no_rows(ids, ["user_id", "segment"]) | indent(4) }}
),

{{ geofair.catalogue_step(ids, catalogue) }}
{% endmacro %}

{# For shares in each segment. `stored_targeted` are the segments that targets name, and that must have users. #}
{% macro per_segment_steps(ids, segments, catalogue, catalogue_by_segment, stored_segments, stored_targeted) %}
{{ geofair.segment_steps(ids, segments, stored_segments, [catalogue] if catalogue_by_segment else []) }}
{{ geofair.catalogue_step(ids, catalogue, catalogue_by_segment) }}

geofair_target_faults as (
    {{ geofair.empty_segment_faults(stored_targeted) | indent(4) }}
),

geofair_catalogue_faults as (
    {{ geofair.empty_segment_faults("select name as segment from geofair_segment_names where not is_defined") | indent(4) }}
),
{% endmacro %}

{# The targets as constants, where the query lacks the table that they rest on. `option` would name it. #}
{% macro constant_target_steps(stored_ranges, option) %}
geofair_stored_ranges as (
    {{ stored_ranges | indent(4) }}
),

geofair_target_ranges as (
    select * from geofair_stored_ranges
    union all
    -- A group that is new to the database has none of its items or ratings.
    select distinct pooled, is_own, segment, scheme, basis, new_groups.group_name, 0, 0
    from geofair_stored_ranges
    inner join (
        select scheme, group_name from geofair_groups where group_name <> 'unknown'
        except
        select scheme, group_name from geofair_stored_ranges
    ) as new_groups using (scheme)
),

geofair_new_segment_faults as (
    select 'the query has no targets for segment ' || name || '. Write it with --{{ option }}' as fault
    from geofair_segment_names
    where uses > 0 and name not in (select segment from geofair_stored_ranges)
),
{% endmacro %}

{# sql/warehouse/expressions.sql.j2 #}

{# Small pieces that all templates use. `geofair.engine()` is the entry of warehouse/dialects.py. #}

{# A value of some type, by default text, that stops the query when it is needed. `message` is SQL. #}
{% macro stop(message, type=none) -%}
    {%- set failure = geofair.engine().fail.format(message) -%}
    {{ "cast(" ~ failure ~ " as " ~ type ~ ")" if type else failure }}
{%- endmacro %}

{# A condition that stops the query if one of these steps has a row. Each has the column `fault`. #}
{% macro no_faults(steps) -%}
'' = (
    select case when count(*) = 0 then '' else {{ geofair.stop("'geofair: ' || min(fault)") }} end
    from (
        {% for step in steps %}
        select fault from {{ step }}
        {{ "union all" if not loop.last }}
        {% endfor %}
    ) as faults
)
{%- endmacro %}

{# A float with every bit. A bare 0.1 would be read as a decimal. #}
{% macro double(value) -%}
    cast('{{ value }}' as {{ geofair.engine().double }})
{%- endmacro %}

{# A number of a fit, which is either a float or the SQL that reads it from a table. #}
{% macro number(value) -%}
    {{ value if value is string else geofair.double(value) }}
{%- endmacro %}

{% macro as_text(value) -%}
    cast({{ value }} as {{ geofair.engine().text }})
{%- endmacro %}

{# `text_hashes` of solver/ties.py: the first digits of the md5, as a number. #}
{% macro text_hash(value) -%}
    {{ geofair.engine().text_hash.format(geofair.as_text(value)) }}
{%- endmacro %}

{# The word `select`, with advice to the planner if the engine takes any. #}
{% macro hinted_select(hint) -%}
    select{{ " /*+ " ~ hint ~ " */" if hint and geofair.engine().takes_hints }}
{%- endmacro %}

{# A select of a few rows, which the planner is to compute once however many steps read it. #}
{% macro computed_once(select) -%}
    {%- set wrapper = geofair.engine().once -%}
    {{ wrapper.format(select | trim | indent(4, first=true)) if wrapper else select }}
{%- endmacro %}

{#
    An id of a table of labels, in the type in which ids are compared. The engines differ on a join of
    integers to text, so both sides are always cast. Among integers, "007" and "x" match nothing.
#}
{% macro label_id(column, type) -%}
    {%- set text = geofair.as_text(column) -%}
    {%- set integer = geofair.engine().maybe_integer.format(text) -%}
    {%- if type == geofair.engine().text -%}
        {{ text }}
    {%- else -%}
        case when {{ geofair.as_text(integer) }} = {{ text }} then {{ integer }} end
    {%- endif -%}
{%- endmacro %}

{# An empty table in place of one of ours. A column is text unless it is named below. #}
{% macro no_rows(ids, columns) %}
{% set engine = geofair.engine() %}
{% set types = {
    "item_id": ids.item, "user_id": ids.user,
    "run_id": "integer", "profile_id": "integer", "rank": "integer", "position": "integer",
    "weight": engine.double, "slots": engine.double, "clicks": engine.double,
    "impressions": "bigint", "pooled": "boolean", "day": "date", "timestamp": "timestamp",
} %}
select
    {% for name in columns %}
    cast(null as {{ types.get(name, engine.text) }}) as {{ geofair.quoted(name) }}{{ "," if not loop.last }}
    {% endfor %}
where false
{% endmacro %}

{# A column of ours whose name may be a keyword. #}
{% macro quoted(name) -%}
    {{ geofair.engine().quote ~ name ~ geofair.engine().quote }}
{%- endmacro %}

{#
    The stored rows of one kind (see warehouse/stored_rows.py), from the table of prices or else as constants.
    `texts` and `numbers` give each column of the result the column that it comes from.
#}
{% macro stored_rows(stored, kind, texts, numbers={}) %}
{% if stored.table and kind not in stored.constant_kinds %}
select
    {% for name, source in numbers.items() %}
    cast({{ source }} as {{ geofair.engine().double }}) as {{ name }},
    {% endfor %}
    {% for name, source in texts.items() %}
    {{ geofair.as_text(source) }} as {{ name }}{{ "," if not loop.last }}
    {% endfor %}
from {{ stored.table }}
where kind = '{{ kind }}'
{% else %}
{{ stored.as_constants(kind, texts, numbers) }}
{% endif %}
{% endmacro %}

{# sql/warehouse/item_prefilter.sql.j2 #}

{#
    The prefilter of the short query in item_prices.sql.j2, which also makes the `spec`. Unlike prefilter.sql.j2, it
    bounds each item's prices by one number from the table, its `reach`, and so has one form for any fit.
#}

{# The columns of the candidates that count. #}
{% macro given_candidates(spec, candidates) -%}
    (select user_id, item_id
    {%- if spec.reads_scores %}, cast(score as {{ geofair.engine().double }}) as score{% endif %}
    {%- if spec.input_order %}, rank as input_rank{% endif %} from {{ candidates }} as candidates)
{%- endmacro %}

{#
    geofair_cutoffs: a row for each user, with a null `cutoff` if too few buckets have a score. Any score below
    `least_score` is a mask or, with `spec.cuts_twice`, beyond the reach of every price.
#}
{% macro cutoffs_step(spec, candidates) %}
{% set item_number = geofair.item_key(spec) if spec.numeric_items
    else geofair.engine().scatter.format(geofair.item_key(spec)) %}
{# As in RerankSpec.buckets, round ids such as 100 and 200 must fill the buckets evenly. #}
{% set buckets = [] %}
{% for count in range(spec.k, spec.k + 4) if count % 2 and count % 5 %}
    {% do buckets.append(count) %}
{% endfor %}
{% set top_score = "greatest(max(best), 0)" %}
{% set lift = top_score ~ " * longest_reach" if spec.relative else "longest_reach" %}
{% set cutoff = geofair.log_odds("min(best)") if spec.log_odds else "min(best)" %}
geofair_cutoffs as (
    -- For speed, find a score that {{ spec.k }} of a user's candidates reach. Deal them into {{ buckets[0] }} buckets, and take
    -- the worst of the buckets' bests. A 0 may be held in place and a NaN is a fault, so neither counts.
    select
        user_id,
        {% if spec.relative %}
        {{ top_score }} as top_score,
        {% endif %}
        {% if spec.cuts_twice %}
        case when count(best) >= {{ spec.k }} then greatest(min(best) - {{ lift }}, min_score) else min_score end as least_score,
        {% else %}
        min_score as least_score,
        longest_reach,
        {% endif %}
        case when count(best) >= {{ spec.k }} then {{ cutoff }} end as cutoff
    from (
        select user_id, case when max(score) <> 0 and max(score) < {{ geofair.double("Infinity") }} then max(score) end as best
        from {{ geofair.given_candidates(spec, candidates) }} as given
        group by user_id, abs(mod({{ item_number }}, {{ buckets[0] }}))
    ) as buckets
    cross join geofair_fit
    group by user_id, min_score, longest_reach
),
{% endmacro %}

{# The condition that prices which lift a score by `reach` leave it short of a list. It is null if that is unknown. #}
{% macro falls_short(spec, reach) -%}
    {%- if spec.by_rank -%}
        ln(cast(plain_rank as {{ geofair.engine().double }}) / {{ spec.k }}) > {{ reach }}
    {%- elif spec.relative -%}
        score + top_score * {{ reach }} < cutoff
    {%- else -%}
        {{ geofair.base_score(spec) }} + {{ reach }} < cutoff
    {%- endif -%}
{%- endmacro %}

{#
    geofair_near: the candidates that could reach a list, with `item_pattern` and `plain_rank`. Dropping the others
    changes no list. The plain top k all stay, and where the tie term falls with rank all items have the same
    reach, so `plain_rank` is true wherever its value counts.
#}
{% macro near_steps(spec, candidates) %}
{% set infinity = geofair.double("Infinity") %}
{# After a first cut, an item without a row has met the longest reach already. #}
{% set reach = "reach" if spec.cuts_twice else "coalesce(reach, longest_reach)" %}
{% set carried = ["cutoff" if not spec.by_rank, "top_score" if spec.relative and not spec.by_rank,
    "longest_reach" if not spec.cuts_twice] | select | join(", ") %}
{% set columns = "user_id, item_id, " ~ ("input_rank, " if spec.input_order else "") %}
geofair_unmasked as (
    {% if spec.reads_scores %}
    -- Drop masks{{ ", and what no price could lift to the cutoff" if spec.cuts_twice }}. A null or NaN becomes infinite, to meet the last check.
    {% endif %}
    {{ geofair.hinted_select(none if spec.by_rank else "shuffle_hash(geofair_cutoffs)") }}
        {{ columns }}{{ carried }}{{ "," if spec.reads_scores }}
        {% if spec.reads_scores %}
        case when given.score < {{ infinity }} then given.score else {{ infinity }} end as score
        {% endif %}
    from {{ geofair.given_candidates(spec, candidates) }} as given
    {{ "cross join geofair_fit" if spec.by_rank else "left join geofair_cutoffs using (user_id)" }}
    {% if spec.reads_scores %}
    where not coalesce(given.score < {{ "min_score" if spec.by_rank else "least_score" }}, false)
    {% endif %}
),

geofair_ranked as (
    select *, {{ geofair.plain_rank(spec) }} as plain_rank
    from geofair_unmasked
),

geofair_near as (
    -- Keep what its own prices could lift {{ "into a list" if spec.by_rank else "to the cutoff" }}. An item without a row has pattern 0.
    select
        {{ columns }}{{ "score, " if spec.reads_scores }}coalesce(pattern_id, 0) as item_pattern,
        {{ "plain_rank" if spec.ranks_first else geofair.plain_rank(spec) ~ " as plain_rank" }}
    from {{ "geofair_ranked" if spec.ranks_first else "geofair_unmasked" }}
    left join geofair_items on listed_id = {{ geofair.item_key(spec) }}
    where {{ "plain_rank <= " ~ spec.k ~ " or " if spec.ranks_first -}}
        not coalesce({{ geofair.falls_short(spec, reach) }}, false)
),
{% endmacro %}

{# sql/warehouse/item_prices.sql.j2 #}

{#
    The short query: `geofair sql --item-prices`, and `geofair.rerank` with `item_prices` in dbt.

    It needs no labels, since the table of warehouse/item_price_table.py has each item's prices. The steps here
    check that table and look up the prices of the candidates that item_prefilter.sql.j2 keeps. The two sorts are
    those of the other query, in sorts.sql.j2.

    `policy` has the keys of the constant `default_policy`. `tables` has `candidates`, `prices` and `segments` as
    SQL. No number of a fit is in the query.
#}

{# How the table names the policy that it is for. These are also the arguments that dbt's macro needs for it. #}
{% macro policy_name(policy) -%}
    {{ geofair.constants().item_layout }}
    {%- for name, default in geofair.constants().default_policy.items() if policy[name] != default -%}
        , {{ name }}={{ policy[name] | string | lower }}
    {%- endfor %};
{%- endmacro %}

{#
    All steps of the query. `policy_test` follows the name of the table's policy in a condition, which is true if
    that is not the query's. `fallback` is none, or as SQL a segment or 'plain'.
#}
{% macro item_price_query_steps(policy, tables, policy_test, fallback, is_checked=true) %}
{% set ranks_are_enough = policy.scored_by == "rank" and policy.ties_by == "input" %}
{# The fields of a RerankSpec that the shared templates read. #}
{% set spec = {
    "k": policy.k,
    "protect_top": policy.protect_top,
    "newcomers": policy.max_changes,
    "both_passes": policy.passes == "both",
    "relative": policy.loss == "relative",
    "log_odds": policy.loss == "log-odds",
    "per_segment": policy.per_segment,
    "by_rank": policy.scored_by == "rank",
    "input_order": policy.ties_by == "input",
    "numeric_items": policy.ties_by == "number",
    "reads_scores": policy.masks or not ranks_are_enough,
    "fallback": fallback,
    "min_score": "(select min_score from geofair_fit)",
    "holds_zeros": "holds_zeros",
    "widest_tie": true,
    "tie_falls_with_rank": true,
    "needs_plain_rank": true,
} %}
{# Only an order by score is sure to keep its first rows under a cutoff. #}
{% do spec.update(ranks_first=spec.by_rank or spec.input_order) %}
{# A first cut by score alone spares most rows the join to the items. #}
{% do spec.update(cuts_twice=not (spec.ranks_first or spec.log_odds)) %}
{% set segment_faults = {
    "has_several": "'has several segments'",
    "admit_price is null": "'is in the segment ' || segment || ', which has no prices. Fit again, or name a fallback'",
} %}

{{ geofair.item_table_steps(spec, tables, policy_test, is_checked) }}
{{ geofair.cutoffs_step(spec, tables.candidates) if not spec.by_rank }}
{{ geofair.near_steps(spec, tables.candidates) }}
{{ geofair.segmented_steps(spec, tables.segments) if spec.per_segment }}
{{ geofair.priced_shortlist_step(spec) }}
{{ geofair.sort_steps(spec, more_faults=segment_faults if spec.per_segment else {}) }}
{{ geofair.score_fault_steps(spec, tables.candidates) if spec.log_odds }}
{% endmacro %}

{# The last select. #}
{% macro item_price_query_select(policy) %}
{{ geofair.lists_select(["geofair_score_faults"] if policy.loss == "log-odds" else []) }}
{{ geofair.engine().settings }}
{% endmacro %}

{# A candidate's item id, in the type of `listed_id`. #}
{% macro item_key(spec) -%}
    cast(item_id as {{ geofair.engine().bigint if spec.numeric_items else geofair.engine().text }})
{%- endmacro %}

{# The three kinds of row in the table of prices, and its check. #}
{% macro item_table_steps(spec, tables, policy_test, is_checked) %}
{% set engine = geofair.engine() %}
{% set policy = "max(case when kind = 'fit' then name end)" %}
{% set any_candidate = "select 1 from " ~ tables.candidates ~ " as candidates" %}
{% set any_listed = any_candidate ~ "\nwhere " ~ geofair.item_key(spec) ~ " in (select listed_id from geofair_items)" %}
geofair_items as (
    -- Items in the same groups share a pattern. `reach` is the most that prices can lift an item above another.
    select {{ engine.maybe_integer.format("name") if spec.numeric_items else "name" }} as listed_id, pattern_id, reach
    from {{ tables.prices }} where kind = 'item'
),

geofair_prices as (
    select pattern_id as priced_pattern, admit_price, position_price, tie_width, tie_slope, tie_key, holds_zeros
    {{- ", lower(name) as priced_segment" if spec.per_segment }}
    from {{ tables.prices }} where kind = 'price'
),

geofair_fit as (
    -- One row of settings. It stops the query if the tables do not suit it.
    select min_score, longest_reach
    from (
        select
            max(case when kind = 'fit' then min_score end) as min_score,
            max(reach) as longest_reach,
            case
                when count(*) = 0 or coalesce(sum({{ engine.text_hash.format("name") }}) <> max(checksum), true)
                    then 'the table of prices does not hold exactly the rows of one export'
                when {{ policy }} {{ policy_test }}
                    then 'the table of prices is for another policy: ' || {{ policy }}
                when {{ geofair.has_row(any_candidate) | indent(16) }} and not {{ geofair.has_row(any_listed) | indent(16) }}
                    then 'the table of prices lists no item of the candidates. Make the ids agree'
                {% if spec.per_segment %}
                when {{ geofair.has_no_listed_user(engine.text, tables.candidates, tables.segments) | indent(16) }}
                    then '{{ geofair.no_user_listed() }}'
                {% endif %}
            end as fault
        from {{ tables.prices }}
    ) as fit
    {% if is_checked %}
    where '' = case when fault is null then '' else {{ geofair.stop("'geofair: ' || fault") }} end
    {% endif %}
),
{% endmacro %}

{% macro has_row(select) -%}
    {{ geofair.engine().any_row.format(select | indent(4, first=true)) }}
{%- endmacro %}

{# geofair_segmented: the rows of geofair_near, with the `segment` whose prices they get. #}
{% macro segmented_steps(spec, segments) %}
{% set own = "coalesce(own_segment, 'unassigned')" %}
{% set falls_back = spec.fallback not in (none, "'plain'") %}
geofair_members as (
    -- Case and outer spaces do not count in the name of a segment.
    select member_id, min(spelling) as own_segment, min(spelling) <> max(spelling) as has_several
    from (
        select {{ geofair.as_text("user_id") }} as member_id, lower(trim({{ geofair.as_text("segment") }})) as spelling
        from {{ segments }} as segments
    ) as spellings
    where spelling not in ('', 'unassigned')
    group by member_id
),

geofair_segmented as (
    select
        geofair_near.*,
        has_several,
        {{ "coalesce(priced_segment, lower(" ~ spec.fallback ~ "))" if falls_back else own }} as segment
    from geofair_near
    left join geofair_members on member_id = {{ geofair.as_text("user_id") }}
    {% if falls_back %}
    left join (select distinct priced_segment from geofair_prices) as priced on priced_segment = {{ own }}
    {% endif %}
),
{% endmacro %}

{# geofair_shortlist, as sorts.sql.j2 reads it. #}
{% macro priced_shortlist_step(spec) %}
{% set rows = "geofair_segmented" if spec.per_segment else "geofair_near" %}
{% set is_usable = "plain_rank > " ~ spec.protect_top ~ " and score > 0 and score < " ~ geofair.double("Infinity") %}
geofair_with_units as (
    -- Under relative loss, a score counts as a share of the best one that is not protected.
    select *, max(case when {{ is_usable }} then score end) over (partition by user_id) as unit
    from {{ rows }}
),

geofair_shortlist as (
    -- Give each candidate the prices of its pattern{{ " in its user's segment" if spec.per_segment }}.
    select
        {% if spec.fallback == "'plain'" %}
        given.*,
        -- A segment without prices keeps its plain lists.
        {% for name in ("admit_price", "position_price", "tie_width", "tie_slope", "tie_key", "holds_zeros") %}
        coalesce(geofair_prices.{{ name }}, 0) as {{ name }},
        {% endfor %}
        {% else %}
        *,
        {% endif %}
        {% if spec.by_rank %}
        -ln(cast(plain_rank as {{ geofair.engine().double }})) as base_score,
        {% else %}
        {{ geofair.base_score(spec) }} as base_score,
        {% endif %}
        case when tie_width > 0 then {{ geofair.text_hash("user_id") }} else 0 end as user_hash
    from {{ "geofair_with_units" if spec.relative else rows }} as given
    left join geofair_prices on priced_pattern = item_pattern{{ " and priced_segment = segment" if spec.per_segment }}
),
{% endmacro %}

{# sql/warehouse/labels.sql.j2 #}

{#
    Give a warehouse's labels the shape of our tables, so that the files of sql/labels can read them.
    `ids` is an IdTypes, `labels` a LabelTables and `stored` a StoredRows, all in warehouse/.
#}

{# All that the formula geofair_memberships reads, for the schemes that `stored` knows. #}
{% macro label_steps(ids, labels, stored) %}
geofair_scheme_rules as (
    {% for grouped_by in ("country", "item") %}
    select *, '{{ grouped_by }}' as grouped_by
    from (
        {{ geofair.stored_rows(stored, grouped_by ~ "_scheme", {"scheme": "scheme", "coproductions": "name"}) | indent(8) }}
    ) as schemes
    {{ "union all" if not loop.last }}
    {% endfor %}
),

geofair_scheme_countries as (
    {{ geofair.stored_rows(stored, "country", {"scheme": "scheme", "country": "name", "group_name": "group_name"}) | indent(4) }}
),

{{ geofair.item_country_steps(ids, labels, stored) }}

{% if labels.groups %}
geofair_other_items as (
    -- Items that the database lists with neither a country nor a group.
    {{ geofair.stored_rows(stored, "item", {"item_id": "name"}) | indent(4) }}
),

geofair_stored_schemes as (
    {{ geofair.stored_rows(stored, "item_scheme", {"scheme": "scheme"}) | indent(4) }}
),

geofair_stored_groups as (
    {{ geofair.stored_rows(stored, "label", {"scheme": "scheme", "group_name": "name"}) | indent(4) }}
),

geofair_scheme_names as (
    {{ geofair.merged_names("scheme", [
        geofair.spellings("geofair_stored_schemes", "scheme", "stored"),
        geofair.spellings(geofair.group_rows(labels), "scheme", "defines"),
    ]) | indent(4) }}
),

geofair_group_names as (
    {{ geofair.merged_names("group", [
        geofair.spellings("geofair_stored_groups", "group_name", "stored", by_scheme=true),
        geofair.spellings("geofair_given_groups", "group_name", "defines", by_scheme=true),
    ]) | indent(4) }}
),

{{ geofair.item_group_steps(ids, labels) }}
{% else %}
geofair_item_labels as (
    {{ geofair.no_rows(ids, ["scheme", "item_id", "group_name", "position"]) | indent(4) }}
),
{% endif %}
{% endmacro %}

{# geofair_item_countries. An item without a country keeps a row, so that a scheme of items has it in `rest`. #}
{% macro item_country_steps(ids, labels, stored=none) %}
geofair_given_countries as (
    {% set union = joiner("union all") %}
    {% if labels.countries %}
    {{ union() }}
    {{ geofair.country_codes(labels.countries, {
        "item_id": geofair.label_id("item_id", ids.item),
        "place": geofair.quoted("position") if labels.countries_have_position else 1,
    }, stored) | indent(4) }}
    {% endif %}
    {% for table in labels.other_item_tables %}
    {{ union() }}
    select
        {{ geofair.label_id("item_id", ids.item) }} as item_id,
        1 as place,
        {{ geofair.as_text("null") }} as country
    from {{ table }}
    {% endfor %}
),

geofair_item_countries as (
    {{ geofair.numbered_labels("geofair_given_countries", "item_id", "country") | indent(4) }}
),
{% endmacro %}

{# Some `columns` of a table, and its country as a code or null. Any other text stops the query. #}
{% macro country_codes(table, columns, stored=none) %}
{% set constants = geofair.constants() %}
select
    {% for name in columns %}
    {{ name }},
    {% endfor %}
    case
        {# One long text is far quicker to plan than a list of 260 short ones. #}
        when length(code) <= 4 and position('/' || code || '/' in
            '{{ constants.country_codes | wordwrap(96) | indent(12) }}'
        ) > 0 then code
        when code is null or code in ({{ constants.blank_countries | join(", ") }}) then null
        {% if stored and stored.table %}
        when code in (select {{ geofair.as_text("name") }} from {{ stored.table }} where kind = 'no_country') then null
        {% elif stored and stored.quoted_names("no_country") %}
        when code in ({{ stored.quoted_names("no_country") | join(", ") }}) then null
        {% endif %}
        {% for alias, country in constants.country_aliases.items() %}
        when code = '{{ alias }}' then '{{ country }}'
        {% endfor %}
        else {{ geofair.stop("'geofair: the country ' || code || ' is not an ISO 3166-1 alpha-2 code'") }}
    end as country
from (
    select
        {% for name, value in columns.items() %}
        {{ value }} as {{ name }},
        {% endfor %}
        upper(trim({{ geofair.as_text("country") }})) as code
    from {{ table }}
) as given
{% endmacro %}

{# Each item's distinct labels, numbered from 1 as `position`, or else one row with a null. #}
{% macro numbered_labels(step, key, label) %}
select *
from (
    select
        {{ key }},
        {{ label }},
        row_number() over (
            partition by {{ key }}
            order by {{ label }} is null, min(place) nulls last, {{ geofair.engine().by_bytes.format(label) }}
        ) as {{ geofair.quoted("position") }}
    from ({{ geofair.hinted_select("repartition(item_id)") }} * from {{ step }} where item_id is not null) as given
    group by {{ key }}, {{ label }}
) as pairs
where {{ label }} is not null or {{ geofair.quoted("position") }} = 1
{% endmacro %}

{#
    The table of groups, as `given`. With one scheme it needs no column `scheme`, but if it has one, it may hold
    other schemes too. SQL looks for a column in the inner table first, and so the lateral join serves both.
#}
{% macro group_rows(labels) -%}
{% if labels.only_scheme -%}
(
    select own.*
    from (select {{ geofair.as_text(labels.only_scheme) }} as scheme) as wanted,
    lateral (
        select scheme, item_id, group_name{{ ", " ~ geofair.quoted("position") if labels.groups_have_position }}
        from {{ labels.groups }}
    ) as own
) as given
{%- else -%}
{{ labels.groups }} as given
{%- endif %}
{%- endmacro %}

{# geofair_item_labels and geofair_group_faults. They read geofair_scheme_names and geofair_group_names. #}
{% macro item_group_steps(ids, labels) %}
geofair_given_groups as (
    select
        scheme_names.name as scheme,
        {{ geofair.label_id("item_id", ids.item) }} as item_id,
        {{ geofair.quoted("position") if labels.groups_have_position else 1 }} as place,
        group_name
    from {{ geofair.group_rows(labels) | indent(4) }}
    {{ geofair.join_names("scheme_names", "given.scheme") | indent(4) }}
    {% if not labels.reads_every_scheme %}
    where scheme_names.is_stored
    {% endif %}
),

geofair_named_groups as (
    select scheme, item_id, place, group_names.name as group_name
    from geofair_given_groups as given
    {{ geofair.join_names("group_names", "given.group_name", "given.scheme") | indent(4) }}
),

geofair_item_labels as (
    {{ geofair.numbered_labels("geofair_named_groups", "scheme, item_id", "group_name") | indent(4) }}
),

geofair_group_faults as (
    -- What a load of groups would refuse. The stored names have been through one.
    select 'the table of groups has no row for scheme ' || name as fault
    from geofair_scheme_names
    where uses = 0
    union all
    select name || ' is a list of groups. Give each its own row'
    from geofair_group_names
    where is_defined and not is_stored and (name like '%|%' or name like '[%]')
    {% if not labels.keeps_labels_whole %}
    union all
    select lists.name || ' may be a list of groups. Give each its own row'
    from geofair_group_names as lists
    inner join geofair_group_names as parts on parts.scope = lists.scope and parts.name <> lists.name
    where lists.is_defined and not lists.is_stored
        and translate(lists.name, ',;/', '') <> lists.name
        and position(
            ',' || replace(parts.name, ' ', '') || ',' in ',' || translate(lists.name, ';/ ', ',,') || ','
        ) > 0
    {% endif %}
    {% if labels.reads_every_scheme %}
    union all
    select 'a row of geofair_groups has no scheme'
    from geofair_given_groups
    where scheme is null
    {% endif %}
),
{% endmacro %}

{# geofair_catalogue, which is empty without a table. `by_segment` reads geofair_segment_names. #}
{% macro catalogue_step(ids, table, by_segment=false) %}
geofair_catalogue as (
    {% if table %}
    select distinct item_id, segment
    from (
        select
            {{ geofair.label_id("item_id", ids.item) }} as item_id,
            {{ "segment_names.name" if by_segment else geofair.as_text("null") }} as segment
        from {{ table }} as given
        {% if by_segment %}
        {{ geofair.join_names("segment_names", "given.segment") | indent(8) }}
        {% endif %}
    ) as given
    where item_id is not null
    {% else %}
    {{ geofair.no_rows(ids, ["item_id", "segment"]) | indent(4) }}
    {% endif %}
),
{% endmacro %}

{# sql/warehouse/lists.sql.j2 #}

{#
    The query that re-ranks: `geofair sql`, and `geofair.rerank` in dbt. Start reading here.

    Labels and the groups' prices give geofair_item_prices. All that follows reads only that step,
    geofair_segment_prices, geofair_segments and the candidates: prefilter.sql.j2 shortens each user's
    candidates, and sorts.sql.j2 makes the lists.

    `spec` is a RerankSpec, `ids` an IdTypes, `labels` a LabelTables and `stored` a StoredRows, all in warehouse/.
    `candidates` and `segments` are the user's tables, as SQL.
#}

{# All steps of the query. Its last select reads geofair_checked_lists. #}
{% macro list_steps(spec, ids, candidates, labels, segments, stored) %}
{{ geofair.label_steps(ids, labels, stored) }}
{{ geofair.catalogue_step(ids, labels.catalogue) }}

{% if not labels.groups %}
geofair_listed_items as (
    select distinct item_id from geofair_item_countries
),
{% endif %}

{{ geofair.id_faults_step(ids, candidates, labels) }}
{{ geofair.item_price_steps(spec, stored) }}

{% if spec.per_segment %}
{{ geofair.segment_steps(ids, segments, "select segment from geofair_segment_prices") }}
{{ geofair.user_faults_step(ids, candidates, segments) }}
{% endif %}

{% if spec.log_odds %}
{{ geofair.score_fault_steps(spec, candidates) }}
{% endif %}

{{ geofair.shortlist_steps(spec, ids, candidates, stored) }}
{{ geofair.sort_steps(spec) }}
{% endmacro %}

{# The last select. `fault_steps` stop it if they have a row. #}
{% macro lists_select(fault_steps) %}
select user_id, item_id, rank
from geofair_checked_lists
{% if fault_steps %}
where {{ geofair.no_faults(fault_steps) }}
{% endif %}
{% endmacro %}

{# geofair_id_faults. If ids do not match, every item gets the same price, and the lists stay unrepaired. #}
{% macro id_faults_step(ids, candidates, labels) %}
{% set item_id = "cast(item_id as " ~ ids.item ~ ")" %}
{% set union = joiner("union all") %}
geofair_id_faults as (
    -- Candidates whose ids match no label would come back unrepaired.
    {% if labels.countries %}
    {{ union() }}
    select 'no item of the candidates has a country. Make the ids agree' as fault
    from geofair_scheme_rules
    where grouped_by = 'country'
        and exists (select 1 from {{ candidates }} as candidates)
        and not {{ geofair.has_any(candidates, item_id, "geofair_item_countries where country is not null") | indent(8) }}
    {% endif %}
    {% if labels.groups %}
    {{ union() }}
    select 'no item of the candidates is in the table of groups. Make the ids agree' as fault
    from geofair_scheme_rules
    where grouped_by = 'item'
        and exists (select 1 from {{ candidates }} as candidates)
        and not {{ geofair.has_any(candidates, item_id, "geofair_item_labels") | indent(8) }}
        -- All candidates may truly be in `rest`, if both they and the groups match the other tables.
        and not (
            {{ geofair.has_any(candidates, item_id, "geofair_known_items") | indent(12) }}
            and {{ geofair.has_any("geofair_item_labels", "item_id", "geofair_known_items") | indent(12) }}
        )
    {% endif %}
),

geofair_known_items as (
    -- The items that are listed apart from the table of groups.
    select item_id from geofair_item_countries
    union all
    select item_id from geofair_catalogue
),
{% endmacro %}

{# The condition that `item_id`, in some row of a table, is among the item ids of `listed`. #}
{% macro has_any(table, item_id, listed) -%}
{%- set select -%}
select 1
from {{ table }} as given
where {{ item_id }} in (select item_id from {{ listed }})
{%- endset -%}
{{ geofair.engine().any_row.format(select | indent(4, first=true)) }}
{%- endmacro %}

{# Each item's prices, from those of its groups. The sums are those of solver/members.py and solver/ties.py. #}
{% macro item_price_steps(spec, stored) %}
{% set floor = geofair.engine().floor %}
{% set prices = {"segment_no": "number", "admit_price": "admit_price", "position_price": "position_price"} %}
{% set tie_term = {"tie_width": "tie_width", "tie_slope": "tie_slope"} %}

geofair_group_prices as (
    {{ geofair.stored_rows(stored, "group", {"scheme": "scheme", "group_name": "group_name"}, prices) | indent(4) }}
),

geofair_segment_prices as (
    -- One row per segment, with its tie term and the prices of items that no table lists.
    {{ geofair.stored_rows(stored, "segment", {"segment": "segment"}, dict(prices, **tie_term)) | indent(4) }}
),

geofair_item_prices as (
    -- One row per segment and item. Each part is rounded down to a step, so that sums are the same in any order.
    {{ geofair.hinted_select("broadcast(segments, prices)") }}
        segments.segment_no,
        {% for price in ("admit_price", "position_price") %}
        max(segments.step) * sum(
            {{ floor.format("members.weight * (coalesce(prices." ~ price ~ ", 0) / segments.step)") }}
        ) as {{ price }},
        {% endfor %}
        {% if spec.widest_tie %}
        cast(sum(
            {{ floor.format("members.weight * (8 * " ~ geofair.text_hash("members.group_name") ~ " + 1)") }}
        ) as bigint) % {{ geofair.constants().tie_modulus }} as tie_key,
        {% endif %}
        members.item_id
    from geofair_memberships as members
    cross join (
        select segment_no, {{ geofair.number(spec.price_step) }} as step from geofair_segment_prices
    ) as segments
    left join geofair_group_prices as prices
        on prices.segment_no = segments.segment_no
        and prices.scheme = members.scheme
        and prices.group_name = members.group_name
    group by segments.segment_no, members.item_id
),
{% endmacro %}

{# geofair_shortlist: the candidates that could reach a list, each with its prices. #}
{% macro shortlist_steps(spec, ids, candidates, stored) %}
{% set admit_price = "coalesce(prices.admit_price, " ~ geofair.segment_value(spec, stored, "admit_price") ~ ")" %}
{% set columns = {
    "admit_price": geofair.if_segment_is_priced(spec, admit_price) if spec.per_segment else admit_price,
    "position_price": "coalesce(prices.position_price, " ~ geofair.segment_value(spec, stored, "position_price") ~ ")",
} %}
{% if spec.widest_tie %}
    {% do columns.update({
        "tie_width": geofair.segment_value(spec, stored, "tie_width"),
        "tie_slope": geofair.segment_value(spec, stored, "tie_slope"),
        "tie_key": "coalesce(prices.tie_key, " ~ spec.unknown_key ~ ")",
    }) %}
{% endif %}
{{ geofair.prefilter_steps(spec, candidates, {
    "joins": geofair.price_joins(spec, ids, stored),
    "columns": columns,
    "least_price": admit_price,
    "most_price": admit_price,
}) }}
{% endmacro %}

{# The joins that give a row of `given` the `prices` of its item, and those of its `own` segment. #}
{% macro price_joins(spec, ids, stored) %}
{% if spec.per_segment %}
left join geofair_segments as users on users.user_id = cast(given.user_id as {{ ids.user }})
left join geofair_segment_prices as own on own.segment = coalesce(users.segment, 'unassigned')
left join geofair_segment_prices as fallback on fallback.segment = {{ spec.fallback }}
{% elif stored.table %}
{# Rows must get past an empty table, or a planner could skip its check. #}
left join geofair_segment_prices as own on true
{% endif %}
{% if spec.far_apart and geofair.engine().forgets_keys %}
{% set key = "segment_no, item_id" if spec.per_segment else "item_id" %}
left join (
    -- Grouping again shows the planner that the key is unique.
    select
        {{ key }},
        {% if spec.widest_tie %}
        max(tie_key) as tie_key,
        {% endif %}
        max(admit_price) as admit_price,
        max(position_price) as position_price
    from geofair_item_prices
    group by {{ key }}
) as prices
{% else %}
left join geofair_item_prices as prices
{% endif %}
    on prices.item_id = cast(given.item_id as {{ ids.item }})
    {% if spec.per_segment %}
    and prices.segment_no = coalesce(own.segment_no, fallback.segment_no)
    {% endif %}
{% endmacro %}

{# A column of geofair_segment_prices, for a row that has those joins. #}
{% macro segment_value(spec, stored, name) -%}
    {%- if spec.per_segment -%}
        coalesce(own.{{ name }}, fallback.{{ name }}, 0)
    {%- elif stored.table -%}
        coalesce(own.{{ name }}, 0)
    {%- else -%}
        {{ geofair.double(stored.only_value("segment", name)) }}
    {%- endif -%}
{%- endmacro %}

{# A price, unless the user's segment has no prices and there is no fallback. #}
{% macro if_segment_is_priced(spec, price) -%}
{%- set segment = "coalesce(users.segment, 'unassigned')" -%}
{%- set message = "'geofair: the prices have no segment ' || " ~ segment ~ " || '. Fit again, or name a fallback'" -%}
case
    when coalesce(own.segment, fallback.segment) is not null or {{ spec.fallback }} = 'plain'
        then {{ price }}
    else {{ geofair.stop(message, geofair.engine().double) }}
end
{%- endmacro %}

{# sql/warehouse/measuring.sql.j2 #}

{#
    Stand-ins for our tables, so that the formulas of sql/views can measure a warehouse's lists.
    `ids` is an IdTypes and `order` a PlainOrder, both of warehouse/specs.py.
#}

{# The tables that store/labels.py derives. Here each item is a profile of its own. #}
{% macro profile_steps(fault_steps=[]) %}
geofair_items as (
    select item_id, row_number() over (order by item_id) as profile_id, in_catalogue
    from geofair_listed_items
),

geofair_profiles as (
    select *
    from (
        select
            items.profile_id,
            members.scheme,
            members.group_name,
            members.weight,
            row_number() over (partition by members.scheme, members.item_id order by members.group_name) = 1
                as counts_item
        from geofair_memberships as members
        inner join geofair_items as items on items.item_id = members.item_id
        union all
        select 0, scheme, 'unknown', 1, true from geofair_scheme_rules
    ) as profiles
    {% if fault_steps %}
    where {{ geofair.no_faults(fault_steps) | indent(4) }}
    {% endif %}
),
{% endmacro %}

{# The view top_k, for the one run of geofair_runs. #}
{% macro top_k_steps(ids, order, table, k) %}
geofair_lists as (
    -- The first row that is left out shows whether it had as good a claim.
    select *
    from (
        select *, {{ geofair.plain_rank(order) }} as rank
        from (
            {{ geofair.candidate_rows(order, table) | indent(12) }}
        ) as given
    ) as ranked
    where rank <= {{ k }} + 1
),

{{ geofair.checked_lists_step(order) }}

geofair_top_k as (
    select
        run,
        cast(user_id as {{ ids.user }}) as user_id,
        cast(item_id as {{ ids.item }}) as item_id,
        rank
    from geofair_checked_lists
    cross join geofair_runs
    where rank <= {{ k }}
),
{% endmacro %}

{# geofair_tie_faults, for a top k by score. It is the rule of `check_ties` in ingest/candidates/ranking.py. #}
{% macro tie_faults_step(ids, k) %}
geofair_tie_faults as (
    select
        {{ geofair.as_text("cast(100.0 * tied / nullif(slots, 0) as decimal(4, 1))") }}
        || '% of the top-k slots are tied with an item left out (first: user ' || first_user || '). '
        || 'Item ids would choose among them, and could invent a disparity. Rank the candidates and measure '
        || 'them with --lists, or write the query with --order score to let the ids choose' as fault
    from (
        select
            count(*) as slots,
            count(case when score = score_left_out then 1 end) as tied,
            min(case when score = score_left_out then cast(user_id as {{ ids.user }}) end) as first_user
        from (
            select
                user_id,
                rank,
                score,
                max(case when rank > {{ k }} then score end) over (partition by user_id) as score_left_out
            from geofair_lists
        ) as lists
        where rank <= {{ k }}
    ) as ties
    where tied > {{ geofair.double(geofair.constants().max_tied_share) }} * slots
),
{% endmacro %}

{# The table of training ratings, which is empty without a `table`. #}
{% macro ratings_step(ids, table) %}
geofair_ratings as (
    select
        user_id,
        item_id,
        cast(null as {{ geofair.engine().double }}) as rating,
        'train' as part,
        true as is_latest,
        false as is_implicit
    from (
        {% if table %}
        -- A pair counts once, however often it repeats.
        select distinct cast(user_id as {{ ids.user }}) as user_id, cast(item_id as {{ ids.item }}) as item_id
        from {{ table }}
        {% else %}
        {{ geofair.no_rows(ids, ["user_id", "item_id"]) | indent(8) }}
        {% endif %}
    ) as pairs
),
{% endmacro %}

{# geofair_weight_by_user, from a table of `traffic` or none. What a load of traffic would refuse stops the query. #}
{% macro traffic_steps(ids, traffic) %}
{% set double = geofair.engine().double %}
{% if traffic %}
{% set bad_row = "'geofair: user ' || user_id || ' needs one row of traffic, with a finite weight of 0 or more'" %}
{% set no_weight = "'geofair: the traffic gives neither user ' || user_id || ' nor any other a weight above 0'" %}
geofair_given_traffic as (
    select
        user_id,
        case
            when count(*) = 1 and max(weight) >= 0 and max(weight) < {{ geofair.double("Infinity") }} then max(weight)
            else {{ geofair.stop(bad_row, double) }}
        end as weight
    from (
        select
            {{ geofair.label_id("user_id", ids.user) }} as user_id,
            cast(weight as {{ double }}) as weight
        from {{ traffic }}
    ) as given
    where user_id is not null
    group by user_id
),

geofair_list_users as (
    select distinct user_id from geofair_top_k
),

geofair_weight_by_user as (
    select
        run,
        user_id,
        coalesce(weight, {{ geofair.stop(no_weight, double) }}) as weight
    from geofair_relative_traffic
    cross join geofair_runs
),
{% else %}
geofair_weight_by_user as (
    {{ geofair.no_rows(ids, ["run", "user_id", "weight"]) | indent(4) }}
),
{% endif %}
{% endmacro %}

{# geofair_group_totals, which stops the query where `measure` would refuse the share of unlabelled slots. #}
{% macro checked_totals_steps(allow_unlabelled) %}
{% set constants = geofair.constants() %}
{% set message -%}
    'geofair: only ' || {{ geofair.as_text("cast(100 * (1 - unlabelled) as decimal(4, 1))") }}
    || '% of the slots have a label in scheme ' || scheme || '. Make the ids agree'
    || case when unlabelled < 1 then ', or allow unlabelled lists' else '' end
{%- endset %}
geofair_unchecked_totals as (
    {{ geofair.formula("geofair_group_totals") | indent(4) }}
),

geofair_group_totals as (
    select *
    from (
        select
            *,
            sum(all_slots - labelled_slots) over (partition by run, granularity, pooled, scheme)
                / nullif(sum(all_slots) over (partition by run, granularity, pooled, scheme), 0) as unlabelled
        from geofair_unchecked_totals
    ) as totals
    where '' = case
        when unlabelled = 1 or unlabelled > {{ 1 if allow_unlabelled else constants.most_unlabelled }} + {{ constants.rounding }}
            then {{ geofair.stop(message) | indent(12) }}
        else ''
    end
),
{% endmacro %}

{# sql/warehouse/names.sql.j2 #}

{# Give each scheme, group, segment or surface one spelling, as `text.loose` does in a load. #}

{#
    The spellings in a column. The table's `role` says whose spelling wins: "stored" names are the database's,
    a table that "defines" names comes next, and one that only "refers" to them comes last.
    Groups are named `by_scheme`.
#}
{% macro spellings(table, column, role, by_scheme=false) %}
select
    {{ "scheme" if by_scheme else "''" }} as scope,
    {{ column if role == "stored" else "trim(" ~ geofair.as_text(column) ~ ")" }} as written,
    {{ {"refers": 0, "defines": 1, "stored": 2}[role] }} as priority,
    {{ "count(*)" if role == "defines" else 0 }} as uses
from {{ table }}
where {{ column }} is not null
group by 1, 2
{% endmacro %}

{#
    One row per spelling, with its name. `kind` is "scheme", "group" or "segment", and `sources` are `spellings`.
    The highest priority wins, and then the commonest spelling. Where the engine cannot tell whether a load
    would merge two spellings, the query stops.
#}
{% macro merged_names(kind, sources) %}
{% set engine = geofair.engine() %}
{% set reserved = {"group": "'rest'", "segment": "'unassigned'"}.get(kind) %}
{% set best_first = "priority desc, uses desc, " ~ engine.by_bytes.format("written") %}
{% set doubt = "'geofair: ' || written || ' and ' || best || ' may be one name. Spell them alike, or rename one'" %}
{% set select %}
select
    scope,
    written,
    case
        when likeness in (
            {% for blank in geofair.constants().blank_names[kind] %}
            {{ engine.likeness.format(blank) }}{{ "," if not loop.last }}
            {% endfor %}
        ) then null
        {% if reserved %}
        when likeness = {{ engine.likeness.format(reserved) }} then {{ reserved }}
        {% endif %}
        when priority = 2 then written
        when folded = best_folded then best
        else {{ geofair.stop(doubt) }}
    end as name,
    best_priority = 2 as is_stored,
    best_priority >= 1 as is_defined,
    all_uses as uses
from (
    select
        *,
        first_value(written) over (partition by scope, likeness order by {{ best_first }}) as best,
        first_value(folded) over (partition by scope, likeness order by {{ best_first }}) as best_folded,
        max(priority) over (partition by scope, likeness) as best_priority,
        sum(uses) over (partition by scope, likeness) as all_uses
    from (
        select *, {{ engine.likeness.format("folded") }} as likeness
        from (
            select
                scope,
                written,
                max(priority) as priority,
                sum(uses) as uses,
                trim(trailing '.' from replace(trim(
                    {{ engine.folded.format("written") }}
                ), chr(223), 'ss')) as folded
            from (
                {{ sources | join("\nunion all\n") | indent(16) }}
            ) as mentions
            group by scope, written
        ) as spellings
    ) as spellings
) as spellings
{% endset %}
{{ geofair.computed_once(select) }}
{% endmacro %}

{# The join that gives a column's name as ALIAS.name, from the step geofair_ALIAS. #}
{% macro join_names(alias, column, scheme=none) %}
left join geofair_{{ alias }} as {{ alias }}
    on {{ alias }}.written = trim({{ geofair.as_text(column) }})
    {% if scheme %}
    and {{ alias }}.scope = {{ scheme }}
    {% endif %}
{% endmacro %}

{# sql/warehouse/prefilter.sql.j2 #}

{#
    Drop the candidates that no price can bring into a list, before anything is sorted. This changes no list.
    It buys speed: without it, the query takes 3.6 to 5.8 times as long on MovieLens.

    A user's cutoff is a priced score that k of their candidates are sure to reach, so one that cannot reach it
    is out. `spec` is a RerankSpec of warehouse/specs.py. `pricing` says how a row of `given` finds its prices:

        joins                       the joins, in which the small table of prices is named `prices`
        columns                     the columns to keep of them, by name
        least_price, most_price     bounds on the row's admit price
#}

{# geofair_shortlist, with `base_score` as the score to price, and `plain_rank` if the sorts need it. #}
{% macro prefilter_steps(spec, candidates, pricing) %}
geofair_ranked_candidates as (
    select *, {{ geofair.plain_rank(spec) }} as plain_rank
    from (
        {{ geofair.candidate_rows(spec, candidates) | indent(8) }}
    ) as given
),

{% if spec.by_rank %}
{{ geofair.near_by_rank_step(spec) }}
{% else %}
{{ geofair.near_by_score_steps(spec, candidates, pricing) }}
{% endif %}

{# A tie term that falls with rank needs true ranks. The near rows are each user's first, so they give those. #}
{% set ranks_before_pricing = spec.tie_falls_with_rank and not spec.by_rank %}
{% set ranks_after_pricing = spec.needs_plain_rank and not (ranks_before_pricing or spec.by_rank) %}
{# The plain top k give a closer cutoff. That pays where there is no other, or where many trials will follow. #}
{% set cuts_again = spec.by_rank or spec.keeps_plain_lists %}
{% set highest_score = "base_score + " ~ geofair.number(spec.widest_tie) ~ " + " ~ pricing.most_price %}
{% set priced = "geofair_ranked_priced" if ranks_after_pricing else "geofair_priced" %}

geofair_ranked_near as (
    select *, {{ geofair.plain_rank(spec) }} as plain_rank
    from geofair_near
),

geofair_priced as (
    -- The candidates that their own price lifts to the cutoff.
    {{ geofair.hinted_select("broadcast(prices)") }}
        {% for name, value in pricing.columns.items() %}
        {{ value | indent(8) }} as {{ name }},
        {% endfor %}
        {% if cuts_again %}
        {{ geofair.unless_held_zero(spec, "base_score", geofair.double("-Infinity")) }}
            + {{ pricing.least_price }} as at_least,
        {{ highest_score }} as at_most,
        {% endif %}
        given.*
    from {{ "geofair_ranked_near" if ranks_before_pricing else "geofair_near" }} as given
    {{ pricing.joins | indent(4) }}
    where {{ highest_score }} >= cutoff
),

geofair_ranked_priced as (
    select *, {{ geofair.plain_rank(spec) }} as plain_rank
    from geofair_priced
),

geofair_shortlist as (
    {% if cuts_again %}
    -- The plain top k, and the candidates that could displace one of them.
    select *
    from (
        select
            *,
            min(case when plain_rank <= {{ spec.k }} then at_least end) over (partition by user_id) as plain_cutoff
        from {{ priced }}
    ) as priced
    where plain_rank <= {{ spec.k }} or at_most >= plain_cutoff
    {% else %}
    select * from {{ priced }}
    {% endif %}
),
{% endmacro %}

{# Where -ln(rank) is the score, all users have the same cutoff, and it comes down to a deepest rank. #}
{% macro near_by_rank_step(spec) %}
geofair_near as (
    -- The ranks that the highest price could lift into a list.
    select
        *,
        {% if spec.widest_tie %}
        {{ geofair.text_hash("user_id") }} as user_hash,
        {% endif %}
        -ln(cast(plain_rank as {{ geofair.engine().double }})) as base_score,
        {{ geofair.double("-Infinity") }} as cutoff
    from geofair_ranked_candidates
    where plain_rank <= {{ spec.deepest }}
),
{% endmacro %}

{% macro near_by_score_steps(spec, candidates, pricing) %}
{% set engine = geofair.engine() %}
{% set no_cutoff = geofair.double("-Infinity") %}
{# Sent to every executor, the cutoffs spare Spark a shuffle. A user beyond the limit keeps all candidates. #}
{% set broadcast_limit = spec.broadcast_limit if engine.takes_hints %}
{# The cutoff could cut into the plain top k, which `plain_rank` needs. `plain_key` is higher for those. #}
{% set spares_plain_top = spec.needs_plain_rank and (spec.far_apart or spec.input_order) %}
{% set plain_key = "-given.input_rank" if spec.input_order else "given.score" %}
{# A zero that is held keeps no other candidate out of a list, so it sets no cutoff. #}
{% set free_score = geofair.unless_held_zero(spec, "base_score", "null") %}
{% set item_number = "cast(given.item_id as bigint)" if spec.numeric_items
    else engine.scatter.format(geofair.as_text("given.item_id")) %}
{% set cutoff -%}
    {% if spares_plain_top -%}
        case when {{ plain_key }} < cutoffs.plain_key then coalesce(cutoffs.cutoff, {{ no_cutoff }}) else {{ no_cutoff }} end
    {%- else -%}
        coalesce(cutoffs.cutoff, {{ no_cutoff }})
    {%- endif %}
{%- endset %}

geofair_score_units as (
    -- Under relative loss, a score counts as a share of the best one that is not protected.
    select user_id, case when max(score) > 0 then max(score) else 1 end as unit
    {% if spec.protect_top %}
    from geofair_ranked_candidates
    where plain_rank > {{ spec.protect_top }}
    {% else %}
    from (
        {{ geofair.candidate_rows(spec, candidates) | indent(8) }}
    ) as given
    {% endif %}
    group by user_id
),

geofair_buckets as (
    -- Deal the items of each user into k or more buckets, and find the best of each. That needs no sort.
    {{ geofair.hinted_select("broadcast(prices)" if spec.far_apart else none) }}
        given.user_id,
        {% if spares_plain_top %}
        max({{ plain_key }}) as plain_key,
        {% endif %}
        {% if spec.far_apart %}
        max({{ free_score }} + {{ pricing.least_price }}) as best
        {% else %}
        {# With prices close together, the lowest of all will do, and needs no join. #}
        max({{ free_score }}) + {{ geofair.number(spec.lowest) }} as best
        {% endif %}
    from (
        {{ geofair.base_scores(spec, candidates) | indent(8) }}
    ) as given
    {% if spec.far_apart %}
    {{ pricing.joins | indent(4) }}
    {% endif %}
    group by given.user_id, abs({{ item_number }} % {{ spec.buckets }})
),

geofair_cutoffs as (
    -- At least k candidates reach the worst of those bests.
    select
        user_id,
        {% if spec.widest_tie %}
        {{ geofair.text_hash("user_id") }} as user_hash,
        {% endif %}
        {% if spares_plain_top %}
        case when count(plain_key) >= {{ spec.k }} then min(plain_key) end as plain_key,
        {% endif %}
        case when count(best) >= {{ spec.k }} then min(best) end as cutoff
    from geofair_buckets
    group by user_id
    {% if broadcast_limit %}
    limit {{ broadcast_limit }}
    {% endif %}
),

geofair_near as (
    -- The candidates that the highest price would lift to the cutoff.
    {{ geofair.hinted_select("broadcast(cutoffs)" if broadcast_limit else "shuffle_hash(cutoffs)") }}
        given.*,
        {% if spec.widest_tie %}
        coalesce(cutoffs.user_hash, {{ geofair.text_hash("given.user_id") }}) as user_hash,
        {% endif %}
        {{ cutoff }} as cutoff
    from (
        {{ geofair.base_scores(spec, candidates) | indent(8) }}
    ) as given
    left join geofair_cutoffs as cutoffs on cutoffs.user_id = given.user_id
    where given.base_score + {{ geofair.number(spec.widest_tie) }} + {{ geofair.number(spec.highest) }}
        >= {{ cutoff }}
),
{% endmacro %}

{# The candidates with the score that prices are added to. As a step that is read twice, it would be stored. #}
{% macro base_scores(spec, candidates) %}
select given.*, {{ geofair.base_score(spec) }} as base_score
from (
    {{ geofair.candidate_rows(spec, candidates) | indent(4) }}
) as given
{% if spec.relative %}
left join geofair_score_units as units on units.user_id = given.user_id
{% endif %}
{% endmacro %}

{# sql/warehouse/price_table.sql.j2 #}

{# Read the settings from a table that `export --prices` wrote, and check the table. #}

{#
    geofair_fit: one row with a column for each of `settings`. It stops the query if the table is not one whole
    export, or has a need that is not among `offered`, which are SQL. A query that reads the policy's settings
    from the table too serves `any_policy`.
#}
{% macro fit_step(table, settings, offered, any_policy=false) %}
{% set constants = geofair.constants() %}
{% set double = geofair.engine().double %}
{% set number = "cast(number as " ~ double ~ ")" %}
{# A table from before the rule on zeros has no row for it. #}
{% set if_absent = {"min_score": constants.lowest_score, "holds_zeros": 0} %}
geofair_fit as (
    select
        {% for name in settings %}
        {% set type = "bigint" if name == "deepest" or name in constants.policy_settings else double %}
        {# Every query filters by one of these two. Spark plans a setting anew at each use, so the rest stay cheap. #}
        {% if name in ("highest", "deepest") %}
        cast(case
            when fault is null then {{ name }}
            else {{ geofair.stop("'geofair: the table of prices ' || fault", double) }}
        end as {{ type }}) as {{ name }}{{ "," if not loop.last }}
        {% else %}
        cast({{ name }} as {{ type }}) as {{ name }}{{ "," if not loop.last }}
        {% endif %}
        {% endfor %}
    from (
        select
            {% for name in settings %}
            {% set value = "max(case when kind = 'setting' and name = '" ~ name ~ "' then " ~ number ~ " end)" %}
            {% if name in constants.policy_settings %}
            {{ value }} as {{ name }},
            {% else %}
            {# Candidates must get past an empty table to meet its check. Spark would drop them for any null. #}
            coalesce(
                {{ value }},
                {{ geofair.double(if_absent.get(name, 1)) }}
            ) as {{ name }},
            {% endif %}
            {% endfor %}
            case
                -- The checksum also shows a name that was read as something else, such as 007 as 7.
                when sum(case when kind <> 'checksum' then {{ geofair.text_hash("row_text") }} end)
                    = max(case when kind = 'checksum' then {{ number }} end)
                then 'needs ' || min(case
                    when kind = 'needs'{{ " and name not like 'policy: %'" if any_policy }} and name not in (
                        {% for need in offered %}
                        {{ need }}{{ "," if not loop.last }}
                        {% endfor %}
                    ) then name
                end) || ', and this query was written for other prices'
                else 'does not hold exactly the rows of one export'
            end as fault
        from (
            select
                kind,
                name,
                number,
                concat_ws(
                    '',
                    {% for name in constants.checksum_columns %}
                    {{ geofair.as_text(name) }}{{ "," if not loop.last }}
                    {% endfor %}
                ) as row_text
            from {{ table }}
        ) as exported
    ) as fit
),
{% endmacro %}

{# sql/warehouse/scores.sql.j2 #}

{# What a re-ranking makes of a candidate's `score`. `spec` is a RerankSpec of warehouse/specs.py. #}

{# The score that prices are added to. Under relative loss, the row needs its user's `unit`. #}
{% macro base_score(spec) -%}
    {%- if spec.log_odds -%}
        {{ geofair.log_odds("score") }}
    {%- elif spec.relative -%}
        score / coalesce(unit, 1)
    {%- else -%}
        score
    {%- endif -%}
{%- endmacro %}

{# `log_odds` of solver/log_odds.py, which gives the reasons for the bounds and for the rounding. #}
{% macro log_odds(score) -%}
    {%- set least = geofair.double(geofair.constants().least_probability) -%}
    {%- set greatest = geofair.double(geofair.constants().greatest_probability) -%}
    {%- set steps = geofair.double(geofair.constants().log_odds_steps) -%}
    {%- set probability = "least(greatest(" ~ score ~ ", " ~ least ~ "), " ~ greatest ~ ")" -%}
    floor(ln({{ probability }} / (1 - {{ probability }})) * {{ steps }} + {{ geofair.double(0.5) }}) / {{ steps }}
{%- endmacro %}

{# `value`, or `otherwise` for a candidate at exactly 0 if the prices hold those in place. #}
{% macro unless_held_zero(spec, value, otherwise) -%}
    {%- if spec.by_rank or not spec.holds_zeros -%}
        {{ value }}
    {%- else -%}
        {%- set if_table_says_so = " and " ~ spec.holds_zeros ~ " = 1" if spec.holds_zeros is string else "" -%}
        case when score = 0{{ if_table_says_so }} then {{ otherwise }} else {{ value }} end
    {%- endif -%}
{%- endmacro %}

{# geofair_score_faults: under log-odds, the scores that are not probabilities, at any unprotected rank. #}
{% macro score_fault_steps(spec, candidates) %}
{% set user = "coalesce(" ~ geofair.as_text("user_id") ~ ", 'null')" %}
geofair_other_scores as (
    select user_id
    from (
        {{ geofair.candidate_rows(spec, candidates) | indent(8) }}
    ) as given
    where score not between 0 and 1
),

geofair_score_faults as (
    select 'user ' || {{ user }} || ' has a score that is not between 0 and 1, and the loss is log-odds' as fault
    {% if spec.protect_top %}
    from (
        -- Protected ranks may have any score. Only the users who have such a score need to be sorted.
        select user_id, score, {{ geofair.plain_rank(spec) }} as plain_rank
        from (
            {{ geofair.candidate_rows(spec, candidates) | indent(12) }}
        ) as given
        inner join (select distinct user_id from geofair_other_scores) as suspects using (user_id)
    ) as ranked
    where plain_rank > {{ spec.protect_top }} and score not between 0 and 1
    {% else %}
    from geofair_other_scores
    {% endif %}
),
{% endmacro %}

{# sql/warehouse/segments.sql.j2 #}

{# The users' segments. #}

{#
    geofair_segments and geofair_segment_names, for a table of user_id and segment. `stored_segments` is a select
    of the database's spellings, and `referring` are other tables with a column `segment`.
#}
{% macro segment_steps(ids, table, stored_segments, referring=[]) %}
{% set sources = [
    geofair.spellings("geofair_stored_segments", "segment", "stored"),
    geofair.spellings(table, "segment", "defines"),
] %}
{% for other in referring %}
    {% do sources.append(geofair.spellings(other, "segment", "refers")) %}
{% endfor %}

geofair_stored_segments as (
    {{ stored_segments | indent(4) }}
),

geofair_segment_names as (
    {{ geofair.merged_names("segment", sources) | indent(4) }}
),

geofair_segments as (
    select
        user_id,
        case
            when min(segment) = max(segment) then min(segment)
            else {{ geofair.stop("'geofair: user ' || user_id || ' has several segments'") }}
        end as segment
    from (
        select
            {{ geofair.label_id("user_id", ids.user) }} as user_id,
            segment_names.name as segment
        from {{ table }} as given
        {{ geofair.join_names("segment_names", "given.segment") | indent(8) }}
    ) as given
    where user_id is not null and segment <> 'unassigned'
    group by user_id
),
{% endmacro %}

{# A `fault` for each segment of a select that no user has. A target for it would bind nobody. #}
{% macro empty_segment_faults(select) %}
select 'no user has the segment ' || segment || ' of a target or the catalogue' as fault
from (
    {{ select | indent(4) }}
) as wanted
where segment not in (select name from geofair_segment_names where uses > 0 and name is not null)
    and segment <> 'unassigned'
{% endmacro %}

{# geofair_user_faults. If the ids of `rows` match none in the table of segments, everyone would be unassigned. #}
{% macro user_faults_step(ids, rows, segments) %}
geofair_user_faults as (
    select '{{ geofair.no_user_listed() }}' as fault
    from (select 1 as one) as one_row
    where {{ geofair.has_no_listed_user(ids.user, rows, segments) | indent(4) }}
),
{% endmacro %}

{% macro no_user_listed() -%}
    the table of segments lists none of the users. Make the ids agree, or give new users the segment unassigned
{%- endmacro %}

{# The condition that there are `rows`, but none for a user in the table of segments. Ids are compared in `type`. #}
{% macro has_no_listed_user(type, rows, segments) -%}
{%- set any_row = "select 1 from " ~ rows ~ " as given" -%}
{%- set any_listed -%}
{{ any_row }}
where cast(user_id as {{ type }}) in (select {{ geofair.label_id("user_id", type) }} from {{ segments }} as segments)
{%- endset -%}
{{ geofair.has_row(any_row) }} and not {{ geofair.has_row(any_listed) }}
{%- endmacro %}

{# sql/warehouse/sorts.sql.j2 #}

{# The two sorts of docs/serving.md. `spec` is a RerankSpec of warehouse/specs.py. #}

{#
    From geofair_shortlist to geofair_lists and geofair_checked_lists. The rows have base_score, admit_price and
    position_price and, if there is a tie term, tie_width, tie_slope, tie_key and user_hash.
#}
{% macro sort_steps(spec, model_score=false, more_faults={}) %}
{% set modulus = geofair.constants().tie_modulus %}
{% set plain = "plain_rank" if spec.needs_plain_rank else geofair.plain_order(spec) %}
{% set protected_first = "least(plain_rank, " ~ spec.protect_top ~ " + 1), " if spec.protect_top else "" %}
{% set by_admit_price = protected_first ~ "sort_score + admit_price desc, " ~ plain %}
{% set by_position_price = protected_first ~ "sort_score + position_price desc, " ~ plain %}
{# No price lifts a zero that is held, so it comes after all other candidates, in the plain order. #}
{% set base_score = geofair.unless_held_zero(spec, "base_score", geofair.double("-Infinity")) %}

geofair_sort_scores as (
    {% if spec.widest_tie %}
    -- A small term settles ties, differently for each user.
    select
        *,
        {{ base_score }} + (
            tie_width * mod(user_hash * tie_key, {{ modulus }}) / {{ modulus }}
            {% if spec.tie_falls_with_rank %}
            + tie_slope * {{ spec.k }} / ({{ spec.k }} + plain_rank)
            {% endif %}
        ) as sort_score
    {% else %}
    select *, {{ base_score }} as sort_score
    {% endif %}
    from geofair_shortlist
),

geofair_newcomers as (
    -- Number the candidates from outside the plain top k, of which only the first few may enter.
    select
        *,
        row_number() over (
            partition by user_id, plain_rank > {{ spec.k }}
            order by {{ by_admit_price }}
        ) as newcomer_rank
    from geofair_sort_scores
),

geofair_admitted as (
    -- The first sort chooses the items of each list.
    select *, row_number() over (partition by user_id order by {{ by_admit_price }}) as admit_rank
    {% if spec.newcomers is none %}
    from geofair_sort_scores
    {% else %}
    from geofair_newcomers
    where plain_rank <= {{ spec.k }} or newcomer_rank <= {{ spec.newcomers }}
    {% endif %}
),

geofair_lists as (
    -- The second sort puts them in order.
    select *, row_number() over (partition by user_id order by {{ by_position_price if spec.both_passes else plain }}) as rank
    from geofair_admitted
    where admit_rank <= {{ spec.k }}
),

{{ geofair.checked_lists_step(spec, spec.protect_top if spec.relative else none, model_score, more_faults) }}
{% endmacro %}

{# The formulas of sql/labels and sql/views, as steps. #}
{% macro formulas() %}
geofair_countries as (
    select
        cast(country as text) as country,
        cast(continent as text) as continent
    from (values
        ('AD', 'Europe'), ('AE', 'Asia'), ('AF', 'Asia'), ('AG', 'North America'), ('AI', 'North America'),
        ('AL', 'Europe'), ('AM', 'Asia'), ('AO', 'Africa'), ('AQ', 'Oceania'), ('AR', 'South America'),
        ('AS', 'Oceania'), ('AT', 'Europe'), ('AU', 'Oceania'), ('AW', 'North America'), ('AX', 'Europe'),
        ('AZ', 'Asia'), ('BA', 'Europe'), ('BB', 'North America'), ('BD', 'Asia'), ('BE', 'Europe'),
        ('BF', 'Africa'), ('BG', 'Europe'), ('BH', 'Asia'), ('BI', 'Africa'), ('BJ', 'Africa'),
        ('BL', 'North America'), ('BM', 'North America'), ('BN', 'Asia'), ('BO', 'South America'),
        ('BQ', 'North America'), ('BR', 'South America'), ('BS', 'North America'), ('BT', 'Asia'),
        ('BV', 'South America'), ('BW', 'Africa'), ('BY', 'Europe'), ('BZ', 'North America'),
        ('CA', 'North America'), ('CC', 'Oceania'), ('CD', 'Africa'), ('CF', 'Africa'), ('CG', 'Africa'),
        ('CH', 'Europe'), ('CI', 'Africa'), ('CK', 'Oceania'), ('CL', 'South America'), ('CM', 'Africa'),
        ('CN', 'Asia'), ('CO', 'South America'), ('CR', 'North America'), ('CU', 'North America'),
        ('CV', 'Africa'), ('CW', 'North America'), ('CX', 'Oceania'), ('CY', 'Asia'), ('CZ', 'Europe'),
        ('DE', 'Europe'), ('DJ', 'Africa'), ('DK', 'Europe'), ('DM', 'North America'),
        ('DO', 'North America'), ('DZ', 'Africa'), ('EC', 'South America'), ('EE', 'Europe'),
        ('EG', 'Africa'), ('EH', 'Africa'), ('ER', 'Africa'), ('ES', 'Europe'), ('ET', 'Africa'),
        ('FI', 'Europe'), ('FJ', 'Oceania'), ('FK', 'South America'), ('FM', 'Oceania'), ('FO', 'Europe'),
        ('FR', 'Europe'), ('GA', 'Africa'), ('GB', 'Europe'), ('GD', 'North America'), ('GE', 'Asia'),
        ('GF', 'South America'), ('GG', 'Europe'), ('GH', 'Africa'), ('GI', 'Europe'),
        ('GL', 'North America'), ('GM', 'Africa'), ('GN', 'Africa'), ('GP', 'North America'),
        ('GQ', 'Africa'), ('GR', 'Europe'), ('GS', 'South America'), ('GT', 'North America'),
        ('GU', 'Oceania'), ('GW', 'Africa'), ('GY', 'South America'), ('HK', 'Asia'), ('HM', 'Oceania'),
        ('HN', 'North America'), ('HR', 'Europe'), ('HT', 'North America'), ('HU', 'Europe'), ('ID', 'Asia'),
        ('IE', 'Europe'), ('IL', 'Asia'), ('IM', 'Europe'), ('IN', 'Asia'), ('IO', 'Africa'), ('IQ', 'Asia'),
        ('IR', 'Asia'), ('IS', 'Europe'), ('IT', 'Europe'), ('JE', 'Europe'), ('JM', 'North America'),
        ('JO', 'Asia'), ('JP', 'Asia'), ('KE', 'Africa'), ('KG', 'Asia'), ('KH', 'Asia'), ('KI', 'Oceania'),
        ('KM', 'Africa'), ('KN', 'North America'), ('KP', 'Asia'), ('KR', 'Asia'), ('KW', 'Asia'),
        ('KY', 'North America'), ('KZ', 'Asia'), ('LA', 'Asia'), ('LB', 'Asia'), ('LC', 'North America'),
        ('LI', 'Europe'), ('LK', 'Asia'), ('LR', 'Africa'), ('LS', 'Africa'), ('LT', 'Europe'),
        ('LU', 'Europe'), ('LV', 'Europe'), ('LY', 'Africa'), ('MA', 'Africa'), ('MC', 'Europe'),
        ('MD', 'Europe'), ('ME', 'Europe'), ('MF', 'North America'), ('MG', 'Africa'), ('MH', 'Oceania'),
        ('MK', 'Europe'), ('ML', 'Africa'), ('MM', 'Asia'), ('MN', 'Asia'), ('MO', 'Asia'), ('MP', 'Oceania'),
        ('MQ', 'North America'), ('MR', 'Africa'), ('MS', 'North America'), ('MT', 'Europe'),
        ('MU', 'Africa'), ('MV', 'Asia'), ('MW', 'Africa'), ('MX', 'North America'), ('MY', 'Asia'),
        ('MZ', 'Africa'), ('NA', 'Africa'), ('NC', 'Oceania'), ('NE', 'Africa'), ('NF', 'Oceania'),
        ('NG', 'Africa'), ('NI', 'North America'), ('NL', 'Europe'), ('NO', 'Europe'), ('NP', 'Asia'),
        ('NR', 'Oceania'), ('NU', 'Oceania'), ('NZ', 'Oceania'), ('OM', 'Asia'), ('PA', 'North America'),
        ('PE', 'South America'), ('PF', 'Oceania'), ('PG', 'Oceania'), ('PH', 'Asia'), ('PK', 'Asia'),
        ('PL', 'Europe'), ('PM', 'North America'), ('PN', 'Oceania'), ('PR', 'North America'), ('PS', 'Asia'),
        ('PT', 'Europe'), ('PW', 'Oceania'), ('PY', 'South America'), ('QA', 'Asia'), ('RE', 'Africa'),
        ('RO', 'Europe'), ('RS', 'Europe'), ('RU', 'Europe'), ('RW', 'Africa'), ('SA', 'Asia'),
        ('SB', 'Oceania'), ('SC', 'Africa'), ('SD', 'Africa'), ('SE', 'Europe'), ('SG', 'Asia'),
        ('SH', 'Africa'), ('SI', 'Europe'), ('SJ', 'Europe'), ('SK', 'Europe'), ('SL', 'Africa'),
        ('SM', 'Europe'), ('SN', 'Africa'), ('SO', 'Africa'), ('SR', 'South America'), ('SS', 'Africa'),
        ('ST', 'Africa'), ('SV', 'North America'), ('SX', 'North America'), ('SY', 'Asia'), ('SZ', 'Africa'),
        ('TC', 'North America'), ('TD', 'Africa'), ('TF', 'Africa'), ('TG', 'Africa'), ('TH', 'Asia'),
        ('TJ', 'Asia'), ('TK', 'Oceania'), ('TL', 'Asia'), ('TM', 'Asia'), ('TN', 'Africa'),
        ('TO', 'Oceania'), ('TR', 'Asia'), ('TT', 'North America'), ('TV', 'Oceania'), ('TW', 'Asia'),
        ('TZ', 'Africa'), ('UA', 'Europe'), ('UG', 'Africa'), ('UM', 'Oceania'), ('US', 'North America'),
        ('UY', 'South America'), ('UZ', 'Asia'), ('VA', 'Europe'), ('VC', 'North America'),
        ('VE', 'South America'), ('VG', 'North America'), ('VI', 'North America'), ('VN', 'Asia'),
        ('VU', 'Oceania'), ('WF', 'Oceania'), ('WS', 'Oceania'), ('XK', 'Europe'), ('YE', 'Asia'),
        ('YT', 'Africa'), ('ZA', 'Africa'), ('ZM', 'Africa'), ('ZW', 'Africa'), ('AN', 'North America'),
        ('CSHH', 'Europe'), ('CSXX', 'Europe'), ('SU', 'Europe'), ('XAH', 'Europe'), ('XBI', 'Asia'),
        ('XOE', 'Asia'), ('XRE', 'Europe'), ('YU', 'Europe')
    ) as listed (country, continent)
),

geofair_availability as (
    select
        'whole' as partition_name,
        item_id as item_id
    from geofair_items
    where
        in_catalogue
    union all
    select distinct
        case when own.segment is null then 'everywhere' else concat('only in ', own.segment) end as partition_name,
        own.item_id as item_id
    from geofair_catalogue as own
    left join geofair_catalogue as shared
        on shared.item_id = own.item_id and shared.segment is null
    where
        own.segment is null or shared.item_id is null
),

geofair_basis_counts as (
    with training as (
        select
            true as pooled,
            '' as segment,
            item_id,
            rating,
            is_implicit
        from geofair_ratings as ratings
        where
            part = 'train' and is_latest
        union all
        select
            false as pooled,
            coalesce(segments.segment, 'unassigned') as segment,
            ratings.item_id,
            ratings.rating,
            ratings.is_implicit
        from geofair_ratings as ratings
        left join geofair_segments as segments
            on segments.user_id = ratings.user_id
        where
            ratings.part = 'train' and ratings.is_latest
    ), catalogue as (
        select
            true as pooled,
            '' as segment,
            profile_id,
            count(*) as amount
        from geofair_items
        where
            in_catalogue
        group by
            profile_id
        union all
        select
            false as pooled,
            partitions.segment,
            sizes.profile_id,
            sizes.amount
        from geofair_segment_partitions as partitions
        inner join (
            select
                available.partition_name,
                items.profile_id,
                count(*) as amount
            from geofair_availability as available
            inner join geofair_items as items
                on items.item_id = available.item_id
            group by
                available.partition_name,
                items.profile_id
        ) as sizes
            on sizes.partition_name = partitions.partition_name
    )
    select
        pooled as pooled,
        segment as segment,
        'items' as basis,
        profile_id as profile_id,
        cast(sum(amount) as bigint) as amount,
        0 as explicit_ratings,
        cast(0 as double precision) as rating_sum
    from catalogue
    group by
        pooled,
        segment,
        profile_id
    union all
    select
        training.pooled as pooled,
        training.segment as segment,
        'ratings' as basis,
        items.profile_id as profile_id,
        count(*) as amount,
        count(case when not training.is_implicit then training.rating end) as explicit_ratings,
        sum(case when not training.is_implicit then training.rating end) as rating_sum
    from training
    inner join geofair_items as items
        on items.item_id = training.item_id
    group by
        training.pooled,
        training.segment,
        items.profile_id
),

geofair_basis_shares as (
    with bases as (
        select
            'items' as basis
        union all
        select
            'ratings' as basis
        where
            exists(
                select
                    1
                from geofair_ratings as ratings
            )
    ), memberships as (
        select
            counts.pooled,
            counts.segment,
            profiles.scheme,
            counts.basis,
            profiles.group_name,
            profiles.weight,
            profiles.counts_item,
            sum(counts.amount) as amount,
            sum(counts.explicit_ratings) as explicit_ratings,
            sum(counts.rating_sum) as rating_sum
        from geofair_basis_counts as counts
        inner join geofair_profiles as profiles
            on profiles.profile_id = counts.profile_id
        group by
            counts.pooled,
            counts.segment,
            profiles.scheme,
            counts.basis,
            profiles.group_name,
            profiles.weight,
            profiles.counts_item
        union all
        select
            populations.pooled,
            populations.segment,
            all_groups.scheme,
            bases.basis,
            all_groups.group_name,
            0 as weight,
            false as counts_item,
            0 as amount,
            0 as explicit_ratings,
            0 as rating_sum
        from geofair_populations as populations
        cross join geofair_groups as all_groups
        cross join bases
    ), by_group as (
        select
            pooled,
            segment,
            scheme,
            basis,
            group_name,
            cast(sum(cast(amount * weight as decimal(38, 18))) as double precision) as amount,
            sum(case when counts_item then amount else 0 end) as amount_once,
            cast(sum(rating_sum * weight) as double precision) / nullif(sum(explicit_ratings * weight), 0) as mean_rating
        from memberships
        where
            group_name <> 'unknown'
        group by
            pooled,
            segment,
            scheme,
            basis,
            group_name
    )
    select
        pooled as pooled,
        segment as segment,
        scheme as scheme,
        basis as basis,
        group_name as group_name,
        cast(amount as double precision) / nullif(cast(sum(amount_once) over (partition by pooled, segment, scheme, basis) as double precision), 0) as share,
        amount as amount,
        mean_rating as mean_rating
    from by_group
),

geofair_counts as (
    select
        run as run,
        'run' as granularity,
        cast('0001-01-01' as date) as "day",
        cast(null as text) as surface,
        pooled as pooled,
        segment as segment,
        profile_id as profile_id,
        rank as rank,
        slots as slots,
        cast(null as double precision) as clicks
    from geofair_list_counts
    union all
    select
        run,
        granularity,
        "day",
        surface,
        pooled,
        segment,
        profile_id,
        rank,
        slots,
        clicks
    from geofair_served_counts
),

geofair_discounts as (
    select
        cast(ranks.rank as int) as rank,
        cast(1 as double precision) / log(2, ranks.rank + 1) as weight
    from generate_series(1, 1001 - 1) as ranks(rank)
),

geofair_disparity as (
    select
        run as run,
        scheme as scheme,
        basis as basis,
        group_name as group_name,
        representation as representation,
        visibility as visibility,
        disparate_visibility as disparate_visibility,
        exposure as exposure,
        disparate_exposure as disparate_exposure,
        min_share as min_share,
        max_share as max_share,
        k as k,
        coproductions as coproductions,
        unknown_share as unknown_share
    from geofair_gaps
    where
        granularity = 'run' and pooled
),

geofair_disparity_by_segment as (
    select
        run as run,
        segment as segment,
        scheme as scheme,
        basis as basis,
        group_name as group_name,
        representation as representation,
        visibility as visibility,
        disparate_visibility as disparate_visibility,
        exposure as exposure,
        disparate_exposure as disparate_exposure,
        min_share as min_share,
        max_share as max_share,
        k as k,
        coproductions as coproductions,
        unknown_share as unknown_share
    from geofair_gaps
    where
        granularity = 'run'
        and not pooled
        and exists(
            select
                1
            from geofair_populations
            where
                not pooled
        )
),

geofair_gaps as (
    with shares as (
        select
            runs.run_id,
            runs.k,
            totals.run,
            totals.granularity,
            totals."day",
            totals.surface,
            totals.pooled,
            totals.segment,
            totals.scheme,
            ranges.basis,
            totals.group_name,
            ranges.is_own,
            case when outdated.run_id is null or ranges.basis <> 'ratings' then ranges.min_share end as min_share,
            case when outdated.run_id is null or ranges.basis <> 'ratings' then ranges.max_share end as max_share,
            cast(totals.slots as double precision) / nullif(case when ranges.is_own then totals.all_slots else totals.labelled_slots end, 0) as visibility,
            cast(totals.exposure as double precision) / nullif(case when ranges.is_own then totals.all_exposure else totals.labelled_exposure end, 0) as exposure,
            cast(totals.clicks as double precision) / nullif(case when ranges.is_own then totals.all_clicks else totals.labelled_clicks end, 0) as click_share,
            cast((
                totals.all_slots - totals.labelled_slots
            ) as double precision) / totals.all_slots as unknown_share
        from geofair_group_totals as totals
        inner join geofair_target_ranges as ranges
            on ranges.pooled = totals.pooled
            and ranges.segment = totals.segment
            and ranges.scheme = totals.scheme
            and ranges.group_name = totals.group_name
        inner join geofair_runs as runs
            on runs.run = totals.run
        left join geofair_outdated as outdated
            on outdated.run_id = runs.run_id
        where
            totals.all_slots > 0
    )
    select
        shares.run_id as run_id,
        shares.run as run,
        shares.granularity as granularity,
        shares."day" as "day",
        shares.surface as surface,
        shares.pooled as pooled,
        shares.segment as segment,
        shares.scheme as scheme,
        shares.basis as basis,
        shares.group_name as group_name,
        case when shares.min_share = shares.max_share then shares.min_share end as representation,
        shares.visibility as visibility,
        case
            when shares.visibility < shares.min_share - 1e-12
            then shares.visibility - shares.min_share
            when shares.visibility > shares.max_share + 1e-12
            then shares.visibility - shares.max_share
            when not shares.visibility + shares.max_share is null
            then 0
        end as disparate_visibility,
        shares.exposure as exposure,
        case
            when shares.exposure < shares.min_share - 1e-12
            then shares.exposure - shares.min_share
            when shares.exposure > shares.max_share + 1e-12
            then shares.exposure - shares.max_share
            when not shares.exposure + shares.max_share is null
            then 0
        end as disparate_exposure,
        shares.min_share as min_share,
        shares.max_share as max_share,
        shares.k as k,
        all_groups.coproductions as coproductions,
        shares.unknown_share as unknown_share,
        shares.click_share as click_share,
        shares.is_own as is_own
    from shares
    inner join geofair_groups as all_groups
        on all_groups.scheme = shares.scheme and all_groups.group_name = shares.group_name
),

geofair_granularities as (
    select
        'run' as granularity,
        false as by_day,
        false as by_surface
    union all
    select
        'day' as granularity,
        true as by_day,
        false as by_surface
    union all
    select
        'surface' as granularity,
        true as by_day,
        true as by_surface
),

geofair_group_totals as (
    with by_profile as (
        select
            counts.run,
            counts.granularity,
            counts."day",
            counts.surface,
            counts.pooled,
            counts.segment,
            counts.profile_id,
            cast(sum(cast(counts.slots as decimal(38, 18))) as double precision) as slots,
            cast(sum(cast(counts.slots * ranks.weight as decimal(38, 18))) as double precision) as exposure,
            coalesce(sum(counts.clicks), 0) as clicks
        from geofair_counts as counts
        inner join geofair_weight_by_rank as ranks
            on ranks.run = counts.run and ranks.rank = counts.rank
        group by
            counts.run,
            counts.granularity,
            counts."day",
            counts.surface,
            counts.pooled,
            counts.segment,
            counts.profile_id
    ), memberships as (
        select
            totals.run,
            totals.granularity,
            totals."day",
            totals.surface,
            totals.pooled,
            totals.segment,
            profiles.scheme,
            profiles.group_name,
            profiles.weight,
            profiles.counts_item,
            totals.slots,
            totals.exposure,
            totals.clicks
        from by_profile as totals
        inner join geofair_profiles as profiles
            on profiles.profile_id = totals.profile_id
        union all
        select
            periods.run,
            periods.granularity,
            periods."day",
            periods.surface,
            populations.pooled,
            populations.segment,
            all_groups.scheme,
            all_groups.group_name,
            0 as weight,
            false as counts_item,
            0 as slots,
            0 as exposure,
            0 as clicks
        from geofair_periods as periods
        cross join geofair_populations as populations
        cross join geofair_groups as all_groups
    ), by_group as (
        select
            run,
            granularity,
            "day",
            surface,
            pooled,
            segment,
            scheme,
            group_name,
            cast(sum(cast(slots * weight as decimal(38, 18))) as double precision) as slots,
            cast(sum(cast(exposure * weight as decimal(38, 18))) as double precision) as exposure,
            cast(sum(cast(clicks * weight as decimal(38, 18))) as double precision) as clicks,
            sum(cast(case when counts_item then slots else 0 end as decimal(38, 18))) as slots_once,
            sum(cast(case when counts_item then exposure else 0 end as decimal(38, 18))) as exposure_once,
            sum(case when counts_item then clicks else 0 end) as clicks_once
        from memberships
        group by
            run,
            granularity,
            "day",
            surface,
            pooled,
            segment,
            scheme,
            group_name
    )
    select
        run as run,
        granularity as granularity,
        "day" as "day",
        surface as surface,
        pooled as pooled,
        segment as segment,
        scheme as scheme,
        group_name as group_name,
        slots as slots,
        exposure as exposure,
        clicks as clicks,
        cast(sum(slots_once) over every_group as double precision) as all_slots,
        cast(sum(exposure_once) over every_group as double precision) as all_exposure,
        sum(clicks_once) over every_group as all_clicks,
        cast(sum(case when group_name <> 'unknown' then slots_once else 0 end) over every_group as double precision) as labelled_slots,
        cast(sum(case when group_name <> 'unknown' then exposure_once else 0 end) over every_group as double precision) as labelled_exposure,
        sum(case when group_name <> 'unknown' then clicks_once else 0 end) over every_group as labelled_clicks
    from by_group
    window every_group as (partition by run, granularity, "day", surface, pooled, scheme, segment)
),

geofair_item_groups as (
    select
        profiles.scheme as scheme,
        items.item_id as item_id,
        profiles.group_name as group_name,
        profiles.weight as weight
    from geofair_items as items
    inner join geofair_profiles as profiles
        on profiles.profile_id = items.profile_id
),

geofair_label_ids as (
    select
        scheme as scheme,
        false as per_segment,
        labels_id as labels_id
    from geofair_groups
    where
        group_name = 'unknown'
    union all
    select
        scheme as scheme,
        true as per_segment,
        concat(
            labels_id,
            (
                select
                    hex(sum(md5_number_lower(concat(user_id, '|', segment))))
                from geofair_segments
            )
        ) as labels_id
    from geofair_groups
    where
        group_name = 'unknown'
),

geofair_list_counts as (
    select
        slots.run as run,
        slots.pooled as pooled,
        slots.segment as segment,
        coalesce(items.profile_id, 0) as profile_id,
        slots.rank as rank,
        coalesce(cast(sum(slots.traffic) as double precision), count(*)) as slots
    from geofair_list_slots as slots
    left join geofair_items as items
        on items.item_id = slots.item_id
    group by
        slots.run,
        slots.pooled,
        slots.segment,
        coalesce(items.profile_id, 0),
        slots.rank
),

geofair_list_slots as (
    with slots as (
        select
            run,
            true as pooled,
            '' as segment,
            user_id,
            item_id,
            rank
        from geofair_top_k as top_k
        union all
        select
            top_k.run,
            false as pooled,
            coalesce(segments.segment, 'unassigned') as segment,
            top_k.user_id,
            top_k.item_id,
            top_k.rank
        from geofair_top_k as top_k
        left join geofair_segments as segments
            on segments.user_id = top_k.user_id
    ), traffic as (
        select
            run,
            user_id,
            cast(weight as decimal(38, 18)) as weight
        from geofair_weight_by_user
    )
    select
        slots.run as run,
        slots.pooled as pooled,
        slots.segment as segment,
        slots.user_id as user_id,
        slots.item_id as item_id,
        slots.rank as rank,
        traffic.weight as traffic
    from slots
    left join traffic
        on traffic.run = slots.run and traffic.user_id = slots.user_id
),

geofair_listed_items as (
    with mentions as (
        select
            item_id,
            3 as precedence
        from geofair_catalogue
        union all
        select
            item_id,
            2 as precedence
        from geofair_item_countries
        union all
        select
            item_id,
            1 as precedence
        from geofair_item_labels
    )
    select
        item_id,
        max(precedence) = max(max(precedence)) over () as in_catalogue
    from mentions
    group by
        item_id
),

geofair_memberships as (
    with labels as (
        select
            rules.scheme,
            rules.coproductions,
            items.item_id,
            countries."position",
            case when countries.country is null then 'unknown' else coalesce(named.group_name, 'rest') end as group_name
        from geofair_scheme_rules as rules
        cross join geofair_listed_items as items
        left join geofair_item_countries as countries
            on countries.item_id = items.item_id
        left join geofair_scheme_countries as named
            on named.scheme = rules.scheme and named.country = countries.country
        where
            rules.grouped_by = 'country'
        union all
        select
            rules.scheme,
            rules.coproductions,
            items.item_id,
            own."position",
            case when own.item_id is null then 'rest' else coalesce(own.group_name, 'unknown') end as group_name
        from geofair_scheme_rules as rules
        cross join geofair_listed_items as items
        left join geofair_item_labels as own
            on own.scheme = rules.scheme and own.item_id = items.item_id
        where
            rules.grouped_by = 'item'
    ), parts as (
        select
            scheme,
            coproductions,
            item_id,
            group_name,
            cast(count(*) as double precision) as part,
            cast(sum(count(*)) over (partition by scheme, item_id) as double precision) as whole
        from labels
        where
            coproductions <> 'first' or coalesce("position", 1) = 1
        group by
            scheme,
            coproductions,
            item_id,
            group_name
    )
    select
        scheme,
        item_id,
        group_name,
        case when coproductions = 'whole' then 1 else cast(part as double precision) / whole end as weight
    from parts
    where
        coproductions <> 'whole' or group_name <> 'rest' or part = whole
),

geofair_periods as (
    select
        run as run,
        'run' as granularity,
        cast('0001-01-01' as date) as "day",
        cast(null as text) as surface
    from geofair_runs
    union all
    select distinct
        runs.run,
        granularities.granularity,
        batches."day",
        case when granularities.by_surface then coalesce(batches.surface, 'unassigned') end as surface
    from geofair_batches as batches
    inner join geofair_runs as runs
        on runs.run_id = batches.run_id
    inner join geofair_granularities as granularities
        on granularities.by_day
),

geofair_populations as (
    with named as (
        select
            segment
        from geofair_segments
        union
        select
            segment
        from geofair_batches
        where
            not segment is null
    )
    select
        true as pooled,
        '' as segment
    union all
    select
        false as pooled,
        segments.segment as segment
    from (
        select
            segment
        from named
        union
        select
            'unassigned' as segment
        from named
    ) as segments
),

geofair_relative_traffic as (
    with users as (
        select
            users.user_id,
            given.weight
        from geofair_list_users as users
        left join geofair_given_traffic as given
            on given.user_id = users.user_id
    ), scaled as (
        select
            users.user_id,
            cast(users.weight as double precision) / nullif(largest.weight, 0) as weight
        from users
        cross join (
            select
                max(weight) as weight
            from users
        ) as largest
    ), mean as (
        select
            cast(sum(cast(weight as decimal(38, 24))) as double precision) / nullif(count(weight), 0) as weight
        from scaled
    )
    select
        scaled.user_id,
        not scaled.weight is null as is_given,
        case when not mean.weight is null then coalesce(cast(scaled.weight as double precision) / mean.weight, 1) end as weight
    from scaled
    cross join mean
),

geofair_representation as (
    select
        scheme as scheme,
        basis as basis,
        group_name as group_name,
        share as representation,
        max(case when basis = 'items' then amount end) over both_bases as item_count,
        coalesce(max(case when basis = 'ratings' then amount end) over both_bases, 0) as rating_count,
        max(mean_rating) over both_bases as mean_rating
    from geofair_basis_shares
    where
        pooled
    window both_bases as (partition by scheme, group_name)
),

geofair_runs as (
    with moved_targets as (
        select distinct
            reranks.run_id
        from geofair_reranks as reranks
        inner join geofair_outcomes as outcomes
            on outcomes.run_id = reranks.run_id
        left join geofair_target_ranges as ranges
            on ranges.scheme = outcomes.scheme
            and ranges.basis = reranks.basis
            and ranges.segment = coalesce(outcomes.segment, '')
            and ranges.group_name = outcomes.group_name
        where
            outcomes.group_name <> 'unknown'
            and (
                ranges.min_share is distinct from outcomes.min_share or ranges.max_share is distinct from outcomes.max_share
            )
    ), labels as (
        select
            reranks.run_id,
            string_agg(today.labels_id, ' '
            order by
                today.scheme) as labels_id
        from geofair_reranks as reranks
        inner join geofair_label_ids as today
            on today.per_segment = reranks.per_segment
            and case when today.scheme is null then null else coalesce(today.scheme = any(
                reranks.schemes
            ), false) end
        group by
            reranks.run_id
    )
    select
        made.run as run,
        reranks.parent_run as parent_run,
        made.k as k,
        made.kind as kind,
        nullif(made.users, 0) as users,
        made."rows" as "rows",
        array_to_string(reranks.schemes, ', ') as scheme,
        reranks.basis as basis,
        reranks.per_segment as per_segment,
        reranks.passes as passes,
        reranks.lists_changed as lists_changed,
        reranks.score_loss as score_loss,
        cast(reranks.score_loss as double precision) / nullif(abs(reranks.plain_score), 0) as relative_score_loss,
        reranks.loss_bound as loss_bound,
        made.options as options,
        made.created_at as created_at,
        made.version as version,
        not reranks.run_id is null and parent.run_id is null as parent_changed,
        not reranks.run_id is null and labels.labels_id is distinct from reranks.labels_id as labels_changed,
        not moved_targets.run_id is null as targets_changed,
        reranks.loss as loss,
        reranks.fitted_loss as fitted_loss,
        not outdated.run_id is null as split_changed
    from geofair_runs as made
    left join geofair_reranks as reranks
        on reranks.run_id = made.run_id
    left join geofair_runs as parent
        on parent.run_id = reranks.parent_run_id
    left join geofair_outdated as outdated
        on outdated.run_id = made.run_id
    left join labels
        on labels.run_id = made.run_id
    left join moved_targets
        on moved_targets.run_id = made.run_id
),

geofair_scheme_countries as (
    with counted as (
        select
            labels.item_id,
            labels.country,
            count(*) over (partition by labels.item_id) as countries
        from geofair_item_countries as labels
        cross join geofair_settings as settings
        where
            not labels.country is null and (
                settings.coproductions = 'split' or labels."position" = 1
            )
    ), largest as (
        select
            counted.country
        from counted
        inner join geofair_listed_items as items
            on items.item_id = counted.item_id
        group by
            counted.country
        order by
            round(
                cast(sum(case when items.in_catalogue then cast(1 as double precision) / counted.countries else 0 end) as decimal(38, 12)),
                6
            ) desc nulls last,
            counted.country asc
        limit 1
    )
    select
        'majority' as scheme,
        country,
        country as group_name
    from largest
    union all
    select
        'continent' as scheme,
        country,
        continent as group_name
    from geofair_countries
    union all
    select
        'country' as scheme,
        country,
        country as group_name
    from geofair_countries
    union all
    select
        scheme,
        country,
        group_name
    from geofair_country_groups
),

geofair_scheme_groups as (
    with members as (
        select
            scheme,
            group_name
        from geofair_profiles
        union
        select
            scheme,
            group_name
        from geofair_country_groups
        union
        select
            scheme,
            group_name
        from geofair_item_labels
        where
            not group_name is null
        union
        select
            scheme,
            group_name
        from geofair_own_targets
    )
    select
        members.scheme,
        members.group_name,
        rules.coproductions
    from members
    inner join geofair_scheme_rules as rules
        on rules.scheme = members.scheme
),

geofair_scheme_rules as (
    select
        built_in.scheme,
        'country' as grouped_by,
        settings.coproductions
    from (values
        ('majority'),
        ('continent'),
        ('country')) as built_in(scheme)
    cross join geofair_settings as settings
    where
        exists(
            select
                1
            from geofair_item_countries
        )
    union all
    select
        own.scheme,
        own.grouped_by,
        coalesce(own.coproductions, settings.coproductions) as coproductions
    from geofair_schemes as own
    cross join geofair_settings as settings
),

geofair_segment_partitions as (
    select
        populations.segment as segment,
        case
            when both_partitions.is_own
            then concat('only in ', populations.segment)
            when named.segment is null and shared.items = 0
            then 'whole'
            else 'everywhere'
        end as partition_name
    from geofair_populations as populations
    cross join (
        select
            true as is_own
        union all
        select
            false as is_own
    ) as both_partitions
    cross join (
        select
            count(*) as items
        from geofair_catalogue
        where
            segment is null
    ) as shared
    left join (
        select distinct
            segment
        from geofair_catalogue
    ) as named
        on named.segment = populations.segment
    where
        not populations.pooled
),

geofair_served_counts as (
    with counts as (
        select
            slots.run,
            slots.pooled,
            slots.segment,
            slots."day",
            slots.surface,
            slots.rank,
            items.profile_id,
            sum(slots.impressions) as slots,
            sum(slots.clicks) as clicks
        from geofair_served_slots as slots
        left join geofair_items as items
            on items.item_id = slots.item_id
        group by
            slots.run,
            slots.pooled,
            slots.segment,
            slots."day",
            slots.surface,
            slots.rank,
            items.profile_id
    )
    select
        counts.run as run,
        granularities.granularity as granularity,
        case when granularities.by_day then counts."day" else cast('0001-01-01' as date) end as "day",
        case when granularities.by_surface then coalesce(counts.surface, 'unassigned') end as surface,
        counts.pooled as pooled,
        counts.segment as segment,
        coalesce(counts.profile_id, 0) as profile_id,
        counts.rank as rank,
        cast(counts.slots as double precision) as slots,
        cast(counts.clicks as double precision) as clicks
    from counts
    cross join geofair_granularities as granularities
),

geofair_served_impressions as (
    select
        runs.run as run,
        served."day" as "day",
        served."timestamp" as "timestamp",
        served.user_id as user_id,
        served.request_id as request_id,
        served.item_id as item_id,
        served.rank as rank,
        served.surface as surface,
        served.segment as segment,
        served.clicks > 0 as clicked,
        coalesce(served.impressions, 1) as impressions,
        served.clicks as clicks
    from geofair_impressions as served
    inner join geofair_runs as runs
        on runs.run_id = served.run_id
),

geofair_served_slots as (
    select
        run as run,
        true as pooled,
        '' as segment,
        "day" as "day",
        surface as surface,
        user_id as user_id,
        request_id as request_id,
        item_id as item_id,
        rank as rank,
        impressions as impressions,
        clicks as clicks
    from geofair_served_impressions as served_impressions
    union all
    select
        served.run as run,
        false as pooled,
        coalesce(served.segment, segments.segment, 'unassigned') as segment,
        served."day" as "day",
        served.surface as surface,
        served.user_id as user_id,
        served.request_id as request_id,
        served.item_id as item_id,
        served.rank as rank,
        served.impressions as impressions,
        served.clicks as clicks
    from geofair_served_impressions as served
    left join geofair_segments as segments
        on segments.user_id = served.user_id
),

geofair_target_ranges as (
    with own_bases as (
        select
            scheme,
            basis,
            count(segment) > 0 as names_segments
        from geofair_own_targets
        group by
            scheme,
            basis
    )
    select
        pooled as pooled,
        segment as segment,
        scheme as scheme,
        basis as basis,
        group_name as group_name,
        share as min_share,
        share as max_share,
        false as is_own
    from geofair_basis_shares
    union all
    select
        populations.pooled as pooled,
        populations.segment as segment,
        own_bases.scheme as scheme,
        own_bases.basis as basis,
        all_groups.group_name as group_name,
        coalesce(for_segment.min_share, for_all.min_share, 0) as min_share,
        coalesce(for_segment.max_share, for_all.max_share, 1) as max_share,
        true as is_own
    from own_bases
    inner join geofair_groups as all_groups
        on all_groups.scheme = own_bases.scheme and all_groups.group_name <> 'unknown'
    cross join geofair_populations as populations
    left join geofair_own_targets as for_segment
        on for_segment.scheme = own_bases.scheme
        and for_segment.basis = own_bases.basis
        and for_segment.group_name = all_groups.group_name
        and for_segment.segment = populations.segment
    left join geofair_own_targets as for_all
        on for_all.scheme = own_bases.scheme
        and for_all.basis = own_bases.basis
        and for_all.group_name = all_groups.group_name
        and for_all.segment is null
    where
        not (
            populations.pooled and own_bases.names_segments
        )
),
{% endmacro %}
