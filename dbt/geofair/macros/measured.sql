{# Made by `python -m geofair_db.engines.dbt THIS_FILE` from fee0bced283fc12e. Do not edit it. #}

{% macro from_hex(value) -%}
{% if target.type == "duckdb" %}cast('0x' || {{ value }} as bigint)
{%- else %}cast(cast('x' || {{ value }} as bit(28)) as bigint){% endif %}
{%- endmacro %}

{% macro scatter(value) -%}
{% if target.type == "duckdb" %}hash({{ value }})
{%- else %}hashtext({{ value }}){% endif %}
{%- endmacro %}

{% macro folded(value) -%}
{% if target.type == "duckdb" %}regexp_replace(replace(lower(replace(nfc_normalize({{ value }}), chr(304), 'i' || chr(775))), chr(962), chr(963)), '[[:space:]\pZ]+', ' ', 'g')
{%- else %}regexp_replace(replace(lower(normalize({{ value }}, nfkc) collate "und-x-icu"), chr(962), chr(963)), '[[:space:]]+', ' ', 'g'){% endif %}
{%- endmacro %}

{% macro likeness(value) -%}
{% if target.type == "duckdb" %}icu_sort_key({{ value }}, 'und-u-ks-level2')
{%- else %}{{ value }}{% endif %}
{%- endmacro %}

{# The steps up to the views. `rows` are lists, or with `log` the impressions that meet `period`. #}
{% macro measured(rows, run, k, log=false, period="true", refuse_unlabelled=true) %}
{{- geofair.no_jit() }}
with geofair_ranked as (
    select *, row_number() over (partition by user_id order by input_rank nulls first, cast(item_id as text) collate "C") as rank
    from (
        select candidates.user_id, candidates.item_id, candidates.rank as input_rank
    {%- if log %}
        from (
    select cast(c0 as text) as "user_id", cast(c1 as text) as "item_id", cast(c2 as integer) as "rank"
    from (values
        (null, null, null)
    ) as listed (c0, c1, c2) where false
    ) as candidates
    {%- else %}
        from (select * from {{ rows }}) as candidates
    {%- endif %}
    ) as given
),

geofair_lists as (
    {%- if log %}
    select * from geofair_ranked where rank <= 0 + 1
    {%- else %}
    select * from geofair_ranked where rank <= {{ k | int }} + 1
    {%- endif %}
),

geofair_checked as (
    select user_id, item_id, cast(rank as integer) as rank
    from (
        select
            *,
            case
                when user_id is null or item_id is null then 'has a row without an id'
                when count(*) over (partition by user_id, item_id) > 1 then 'has an item twice'
                when input_rank is null then 'has a row without a rank'
                when count(*) over (partition by user_id, input_rank) > 1 then 'has a rank twice'
            end as fault
        from geofair_lists
    ) as lists
    where case when fault is null then '' else cast(cast('geofair: user ' || coalesce(cast(user_id as text), 'null') || ' ' || fault as integer) as text) end = ''
),

geofair_given_log as (
    {%- if log %}
    select surface, segment from (select * from {{ rows }}) as given
    {%- else %}
    select 1 as unread
    {%- endif %}
),

geofair_surface_names as (
    {%- if log %}
    select
        scope,
        written,
        case
            when likeness in ({{ geofair.likeness("'n/a'") }}, {{ geofair.likeness("'#n/a'") }}, {{ geofair.likeness("'<na>'") }}, {{ geofair.likeness("'nan'") }}, {{ geofair.likeness("'null'") }}, {{ geofair.likeness("chr(92) || 'n'") }}, {{ geofair.likeness("'-'") }}, {{ geofair.likeness("''") }}) then null
            when likeness in ({{ geofair.likeness("'unassigned'") }}) then 'unassigned'
            when standing = 2 then written
            when folded = first_value(folded) over (partition by scope, likeness order by standing desc, uses desc, written collate "C")
                then first_value(written) over (partition by scope, likeness order by standing desc, uses desc, written collate "C")
            else cast(cast('geofair: ' || written || ' and ' || first_value(written) over (partition by scope, likeness order by standing desc, uses desc, written collate "C") || ' may be one name. Spell them alike, or rename one' as integer) as text)
        end as name,
        max(standing) over (partition by scope, likeness) as standing,
        sum(uses) over (partition by scope, likeness) as uses
    from (
        select *, {{ geofair.likeness("folded") }} as likeness
        from (
            select scope, written, max(standing) as standing, sum(uses) as uses, trim(trailing '.' from replace(trim({{ geofair.folded("written") }}), chr(223), 'ss')) as folded
            from (
                select '' as scope, trim(cast(surface as text)) as written, 0 as standing, 0 as uses
                from geofair_given_log where surface is not null group by 1, 2
            ) as mentions
            group by scope, written
        ) as spellings
    ) as spellings
    {%- else %}
    select 1 as unread
    {%- endif %}
),

geofair_known_segments as (
    select cast(c0 as text) as "segment"
    from (values
        (null)
    ) as listed (c0) where false
),

geofair_table_segments as (
    select * from {{ geofair.optional('geofair_segments', ['user_id', 'segment']) }}
),

geofair_table_targets as (
    select * from {{ geofair.optional('geofair_targets', ['scheme', 'basis', 'segment', 'group_name', 'min_share', 'max_share']) }}
),

geofair_table_catalogue as (
    select * from {{ geofair.optional('geofair_catalogue', ['item_id', 'segment']) }}
),

geofair_segment_names as (
    select
        scope,
        written,
        case
            when likeness in ({{ geofair.likeness("'n/a'") }}, {{ geofair.likeness("'#n/a'") }}, {{ geofair.likeness("'<na>'") }}, {{ geofair.likeness("'nan'") }}, {{ geofair.likeness("'null'") }}, {{ geofair.likeness("chr(92) || 'n'") }}, {{ geofair.likeness("'-'") }}, {{ geofair.likeness("''") }}) then null
            when likeness in ({{ geofair.likeness("'unassigned'") }}) then 'unassigned'
            when standing = 2 then written
            when folded = first_value(folded) over (partition by scope, likeness order by standing desc, uses desc, written collate "C")
                then first_value(written) over (partition by scope, likeness order by standing desc, uses desc, written collate "C")
            else cast(cast('geofair: ' || written || ' and ' || first_value(written) over (partition by scope, likeness order by standing desc, uses desc, written collate "C") || ' may be one name. Spell them alike, or rename one' as integer) as text)
        end as name,
        max(standing) over (partition by scope, likeness) as standing,
        sum(uses) over (partition by scope, likeness) as uses
    from (
        select *, {{ geofair.likeness("folded") }} as likeness
        from (
            select scope, written, max(standing) as standing, sum(uses) as uses, trim(trailing '.' from replace(trim({{ geofair.folded("written") }}), chr(223), 'ss')) as folded
            from (
                select '' as scope, segment as written, 2 as standing, 0 as uses
                from geofair_known_segments where segment is not null group by 1, 2
                union all
                select '' as scope, trim(cast(segment as text)) as written, 1 as standing, count(*) as uses
                from geofair_table_segments where segment is not null group by 1, 2
                union all
                select '' as scope, trim(cast(segment as text)) as written, 0 as standing, 0 as uses
                from geofair_table_targets where segment is not null group by 1, 2
                union all
                select '' as scope, trim(cast(segment as text)) as written, 0 as standing, 0 as uses
                from geofair_table_catalogue where segment is not null group by 1, 2
    {%- if log %}
                union all
                select '' as scope, trim(cast(segment as text)) as written, 0 as standing, 0 as uses
                from geofair_given_log where segment is not null group by 1, 2
    {%- endif %}
            ) as mentions
            group by scope, written
        ) as spellings
    ) as spellings
),

geofair_impressions as (
    {%- if log %}
    select
        1 as run_id, "day", "timestamp", user_id, null as request_id, item_id, surface, segment, clicked,
        case when rank between 1 and {{ geofair.deepest_rank() }} and item_id is not null and "day" is not null then rank else cast(cast(cast('geofair: an impression of item ' || coalesce(item_id, 'null') || ' lacks an item, a time or a rank from 1 to {{ geofair.deepest_rank() }}' as integer) as text) as integer) end as rank
    from (
        select
            date '1970-01-01' + cast(floor(extract(epoch from "timestamp") / 86400) as integer) as "day",
            "timestamp",
            cast(user_id as text) as user_id,
            cast(item_id as text) as item_id,
            rank,
            surface_names.name as surface,
            segment_names.name as segment,
            cast(cast(clicked as text) as boolean) as clicked
        from (select * from {{ rows }}) as given
        left join geofair_surface_names as surface_names on surface_names.written = trim(cast(given.surface as text))
        left join geofair_segment_names as segment_names on segment_names.written = trim(cast(given.segment as text))
    ) as served
    where {{ period }}{% if k %} and (rank is null or rank <= {{ k | int }}){% endif %}
    {%- else %}
    select cast(c0 as integer) as "run_id", cast(c1 as date) as "day", cast(c2 as timestamp) as "timestamp", cast(c3 as boolean) as "clicked", cast(c4 as text) as "user_id", cast(c5 as text) as "item_id", cast(c6 as integer) as "rank", cast(c7 as text) as "request_id", cast(c8 as text) as "surface", cast(c9 as text) as "segment"
    from (values
        (null, null, null, null, null, null, null, null, null, null)
    ) as listed (c0, c1, c2, c3, c4, c5, c6, c7, c8, c9) where false
    {%- endif %}
),

geofair_runs as (
    {%- if log %}
    select 1 as run_id, {{ geofair.text(run) }}::text as run, (select cast(max(rank) as integer) from geofair_impressions) as k
    {%- else %}
    select 1 as run_id, {{ geofair.text(run) }}::text as run, {{ k | int }} as k
    {%- endif %}
),

geofair_top_k as (
    select run, cast(user_id as text) as user_id, cast(item_id as text) as item_id, rank
    from geofair_checked
    cross join geofair_runs
    {%- if log %}
    where rank <= 0
    {%- else %}
    where rank <= {{ k | int }}
    {%- endif %}
),

geofair_segments as (
    select
        user_id,
        case when min(segment) = max(segment) then min(segment) else cast(cast('geofair: user ' || user_id || ' has several segments' as integer) as text) end as segment
    from (
        select cast(user_id as text) as user_id, segment_names.name as segment
        from geofair_table_segments as given
        left join geofair_segment_names as segment_names on segment_names.written = trim(cast(given.segment as text))
    ) as given
    where user_id is not null and segment <> 'unassigned'
    group by user_id
),

geofair_list_users as (
    select distinct user_id from geofair_top_k
),

geofair_table_traffic as (
    select * from {{ geofair.optional('geofair_traffic', ['user_id', 'weight']) }}
),

geofair_given_traffic as (
    select
        user_id,
        case
            when count(*) = 1 and max(weight) >= 0 and max(weight) < cast('Infinity' as double precision) then max(weight)
            else cast(cast(cast('geofair: user ' || user_id || ' needs one row of traffic, with a finite weight of 0 or more' as integer) as text) as double precision)
        end as weight
    from (
        select cast(user_id as text) as user_id, cast(weight as double precision) as weight from geofair_table_traffic
    ) as given
    where user_id is not null
    group by user_id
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
      case
        when not mean.weight is null
        then coalesce(cast(scaled.weight as double precision) / mean.weight, 1)
      end as weight
    from scaled
    cross join mean
),

geofair_weight_by_user as (
    {%- if not log and var('geofair_traffic', none) %}
    select
        run,
        user_id,
        coalesce(weight, cast(cast(cast('geofair: the traffic gives neither user ' || user_id || ' nor any other a weight above 0' as integer) as text) as double precision)) as weight
    from geofair_relative_traffic
    cross join geofair_runs
    {%- else %}
    select cast(c0 as text) as "run", cast(c1 as text) as "user_id", cast(c2 as double precision) as "weight"
    from (values
        (null, null, null)
    ) as listed (c0, c1, c2) where false
    {%- endif %}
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

geofair_catalogue as (
    select distinct item_id, segment
    from (
        select cast(item_id as text) as item_id, segment_names.name as segment
        from geofair_table_catalogue as given
        left join geofair_segment_names as segment_names on segment_names.written = trim(cast(given.segment as text))
    ) as given
    where item_id is not null
),

geofair_table_countries as (
    select * from {{ geofair.optional('geofair_countries', ['item_id', 'country', 'position']) }}
),

geofair_given_countries as (
    select
        item_id, place,
        case
            when position('/' || code || '/' in
                '/AD/ /AE/ /AF/ /AG/ /AI/ /AL/ /AM/ /AO/ /AQ/ /AR/ /AS/ /AT/ /AU/ /AW/ /AX/ /AZ/
                /BA/ /BB/ /BD/ /BE/ /BF/ /BG/ /BH/ /BI/ /BJ/ /BL/ /BM/ /BN/ /BO/ /BQ/ /BR/ /BS/ /BT/
                /BV/ /BW/ /BY/ /BZ/ /CA/ /CC/ /CD/ /CF/ /CG/ /CH/ /CI/ /CK/ /CL/ /CM/ /CN/ /CO/ /CR/
                /CU/ /CV/ /CW/ /CX/ /CY/ /CZ/ /DE/ /DJ/ /DK/ /DM/ /DO/ /DZ/ /EC/ /EE/ /EG/ /EH/ /ER/
                /ES/ /ET/ /FI/ /FJ/ /FK/ /FM/ /FO/ /FR/ /GA/ /GB/ /GD/ /GE/ /GF/ /GG/ /GH/ /GI/ /GL/
                /GM/ /GN/ /GP/ /GQ/ /GR/ /GS/ /GT/ /GU/ /GW/ /GY/ /HK/ /HM/ /HN/ /HR/ /HT/ /HU/ /ID/
                /IE/ /IL/ /IM/ /IN/ /IO/ /IQ/ /IR/ /IS/ /IT/ /JE/ /JM/ /JO/ /JP/ /KE/ /KG/ /KH/ /KI/
                /KM/ /KN/ /KP/ /KR/ /KW/ /KY/ /KZ/ /LA/ /LB/ /LC/ /LI/ /LK/ /LR/ /LS/ /LT/ /LU/ /LV/
                /LY/ /MA/ /MC/ /MD/ /ME/ /MF/ /MG/ /MH/ /MK/ /ML/ /MM/ /MN/ /MO/ /MP/ /MQ/ /MR/ /MS/
                /MT/ /MU/ /MV/ /MW/ /MX/ /MY/ /MZ/ /NA/ /NC/ /NE/ /NF/ /NG/ /NI/ /NL/ /NO/ /NP/ /NR/
                /NU/ /NZ/ /OM/ /PA/ /PE/ /PF/ /PG/ /PH/ /PK/ /PL/ /PM/ /PN/ /PR/ /PS/ /PT/ /PW/ /PY/
                /QA/ /RE/ /RO/ /RS/ /RU/ /RW/ /SA/ /SB/ /SC/ /SD/ /SE/ /SG/ /SH/ /SI/ /SJ/ /SK/ /SL/
                /SM/ /SN/ /SO/ /SR/ /SS/ /ST/ /SV/ /SX/ /SY/ /SZ/ /TC/ /TD/ /TF/ /TG/ /TH/ /TJ/ /TK/
                /TL/ /TM/ /TN/ /TO/ /TR/ /TT/ /TV/ /TW/ /TZ/ /UA/ /UG/ /UM/ /US/ /UY/ /UZ/ /VA/ /VC/
                /VE/ /VG/ /VI/ /VN/ /VU/ /WF/ /WS/ /XK/ /YE/ /YT/ /ZA/ /ZM/ /ZW/ /AN/ /CSHH/ /CSXX/
                /SU/ /XAH/ /XBI/ /XOE/ /XRE/ /YU/') > 0 and length(code) <= 4 then code
            when code is null or code in ('N/A', '#N/A', '<NA>', 'NAN', 'NULL', chr(92) || 'N', '-', '', 'XX', 'ZZ', 'UNKNOWN') or false then null
            else case code when 'DD' then 'DE' when 'EL' then 'GR' when 'FX' then 'FR' when 'TP' then 'TL' when 'UK' then 'GB' when 'XC' then 'CSHH' when 'XG' then 'DE' when 'XI' then 'GB' when 'ZR' then 'CD' when 'ソ連' then 'SU' when '东德' then 'DE' when '内地' then 'CN' when '大陆' then 'CN' when '大陸' then 'CN' when '東德' then 'DE' when '澳門' then 'MO' when '澳门' then 'MO' when '臺灣' then 'TW' when '苏联' then 'SU' when '蘇聯' then 'SU' when '西德' then 'DE' when '香港' then 'HK' else cast(cast('geofair: the country ' || code || ' is not an ISO 3166-1 alpha-2 code' as integer) as text) end
        end as country
    from (
    {%- if geofair.is_first('countries') %}
        select cast(item_id as text) as item_id, "position" as place, upper(trim(cast(country as text))) as code
    {%- else %}
        select cast(item_id as text) as item_id, 1 as place, upper(trim(cast(country as text))) as code
    {%- endif %}
        from geofair_table_countries
    ) as given
),

geofair_item_countries as (
    select *
    from (
        select item_id, country, row_number() over (partition by item_id order by country is null, min(place) nulls last, country collate "C") as "position"
        from (select * from geofair_given_countries where item_id is not null) as given
        group by item_id, country
    ) as pairs
    where country is not null or "position" = 1
),

geofair_table_groups as (
    select * from {{ geofair.optional('geofair_groups', ['scheme', 'item_id', 'group_name', 'position']) }}
),

geofair_own_rules as (
    {{ geofair.own_rules() }}
),

geofair_table_country_groups as (
    select * from {{ geofair.optional('geofair_country_groups', ['scheme', 'country', 'group_name']) }}
),

geofair_scheme_names as (
    select
        scope,
        written,
        case
            when likeness in ({{ geofair.likeness("''") }}) then null
            when standing = 2 then written
            when folded = first_value(folded) over (partition by scope, likeness order by standing desc, uses desc, written collate "C")
                then first_value(written) over (partition by scope, likeness order by standing desc, uses desc, written collate "C")
            else cast(cast('geofair: ' || written || ' and ' || first_value(written) over (partition by scope, likeness order by standing desc, uses desc, written collate "C") || ' may be one name. Spell them alike, or rename one' as integer) as text)
        end as name,
        max(standing) over (partition by scope, likeness) as standing,
        sum(uses) over (partition by scope, likeness) as uses
    from (
        select *, {{ geofair.likeness("folded") }} as likeness
        from (
            select scope, written, max(standing) as standing, sum(uses) as uses, trim(trailing '.' from replace(trim({{ geofair.folded("written") }}), chr(223), 'ss')) as folded
            from (
                select '' as scope, scheme as written, 2 as standing, 0 as uses
                from geofair_own_rules where scheme is not null group by 1, 2
                union all
                select '' as scope, trim(cast(scheme as text)) as written, 1 as standing, count(*) as uses
                from geofair_table_groups where scheme is not null group by 1, 2
                union all
                select '' as scope, trim(cast(scheme as text)) as written, 1 as standing, count(*) as uses
                from geofair_table_country_groups where scheme is not null group by 1, 2
            ) as mentions
            group by scope, written
        ) as spellings
    ) as spellings
),

geofair_given_groups as (
    select
    {%- if geofair.is_first('groups') %}
        scheme_names.name as scheme, cast(item_id as text) as item_id, "position" as place, group_name
    {%- else %}
        scheme_names.name as scheme, cast(item_id as text) as item_id, 1 as place, group_name
    {%- endif %}
    from geofair_table_groups as given
    left join geofair_scheme_names as scheme_names on scheme_names.written = trim(cast(given.scheme as text))
    where true
),

geofair_coded_groups as (
    select
        scheme, group_name,
        case
            when position('/' || code || '/' in
                '/AD/ /AE/ /AF/ /AG/ /AI/ /AL/ /AM/ /AO/ /AQ/ /AR/ /AS/ /AT/ /AU/ /AW/ /AX/ /AZ/
                /BA/ /BB/ /BD/ /BE/ /BF/ /BG/ /BH/ /BI/ /BJ/ /BL/ /BM/ /BN/ /BO/ /BQ/ /BR/ /BS/ /BT/
                /BV/ /BW/ /BY/ /BZ/ /CA/ /CC/ /CD/ /CF/ /CG/ /CH/ /CI/ /CK/ /CL/ /CM/ /CN/ /CO/ /CR/
                /CU/ /CV/ /CW/ /CX/ /CY/ /CZ/ /DE/ /DJ/ /DK/ /DM/ /DO/ /DZ/ /EC/ /EE/ /EG/ /EH/ /ER/
                /ES/ /ET/ /FI/ /FJ/ /FK/ /FM/ /FO/ /FR/ /GA/ /GB/ /GD/ /GE/ /GF/ /GG/ /GH/ /GI/ /GL/
                /GM/ /GN/ /GP/ /GQ/ /GR/ /GS/ /GT/ /GU/ /GW/ /GY/ /HK/ /HM/ /HN/ /HR/ /HT/ /HU/ /ID/
                /IE/ /IL/ /IM/ /IN/ /IO/ /IQ/ /IR/ /IS/ /IT/ /JE/ /JM/ /JO/ /JP/ /KE/ /KG/ /KH/ /KI/
                /KM/ /KN/ /KP/ /KR/ /KW/ /KY/ /KZ/ /LA/ /LB/ /LC/ /LI/ /LK/ /LR/ /LS/ /LT/ /LU/ /LV/
                /LY/ /MA/ /MC/ /MD/ /ME/ /MF/ /MG/ /MH/ /MK/ /ML/ /MM/ /MN/ /MO/ /MP/ /MQ/ /MR/ /MS/
                /MT/ /MU/ /MV/ /MW/ /MX/ /MY/ /MZ/ /NA/ /NC/ /NE/ /NF/ /NG/ /NI/ /NL/ /NO/ /NP/ /NR/
                /NU/ /NZ/ /OM/ /PA/ /PE/ /PF/ /PG/ /PH/ /PK/ /PL/ /PM/ /PN/ /PR/ /PS/ /PT/ /PW/ /PY/
                /QA/ /RE/ /RO/ /RS/ /RU/ /RW/ /SA/ /SB/ /SC/ /SD/ /SE/ /SG/ /SH/ /SI/ /SJ/ /SK/ /SL/
                /SM/ /SN/ /SO/ /SR/ /SS/ /ST/ /SV/ /SX/ /SY/ /SZ/ /TC/ /TD/ /TF/ /TG/ /TH/ /TJ/ /TK/
                /TL/ /TM/ /TN/ /TO/ /TR/ /TT/ /TV/ /TW/ /TZ/ /UA/ /UG/ /UM/ /US/ /UY/ /UZ/ /VA/ /VC/
                /VE/ /VG/ /VI/ /VN/ /VU/ /WF/ /WS/ /XK/ /YE/ /YT/ /ZA/ /ZM/ /ZW/ /AN/ /CSHH/ /CSXX/
                /SU/ /XAH/ /XBI/ /XOE/ /XRE/ /YU/') > 0 and length(code) <= 4 then code
            when code is null or code in ('N/A', '#N/A', '<NA>', 'NAN', 'NULL', chr(92) || 'N', '-', '', 'XX', 'ZZ', 'UNKNOWN') or false then null
            else case code when 'DD' then 'DE' when 'EL' then 'GR' when 'FX' then 'FR' when 'TP' then 'TL' when 'UK' then 'GB' when 'XC' then 'CSHH' when 'XG' then 'DE' when 'XI' then 'GB' when 'ZR' then 'CD' when 'ソ連' then 'SU' when '东德' then 'DE' when '内地' then 'CN' when '大陆' then 'CN' when '大陸' then 'CN' when '東德' then 'DE' when '澳門' then 'MO' when '澳门' then 'MO' when '臺灣' then 'TW' when '苏联' then 'SU' when '蘇聯' then 'SU' when '西德' then 'DE' when '香港' then 'HK' else cast(cast('geofair: the country ' || code || ' is not an ISO 3166-1 alpha-2 code' as integer) as text) end
        end as country
    from (
        select scheme as scheme, group_name as group_name, upper(trim(cast(country as text))) as code
        from geofair_table_country_groups
    ) as given
),

geofair_given_country_groups as (
    select scheme_names.name as scheme, country, group_name
    from geofair_coded_groups as given
    left join geofair_scheme_names as scheme_names on scheme_names.written = trim(cast(given.scheme as text))
),

geofair_group_names as (
    select
        scope,
        written,
        case
            when likeness in ({{ geofair.likeness("'n/a'") }}, {{ geofair.likeness("'#n/a'") }}, {{ geofair.likeness("'<na>'") }}, {{ geofair.likeness("'nan'") }}, {{ geofair.likeness("'null'") }}, {{ geofair.likeness("chr(92) || 'n'") }}, {{ geofair.likeness("'-'") }}, {{ geofair.likeness("''") }}, {{ geofair.likeness("'unknown'") }}) then null
            when likeness in ({{ geofair.likeness("'rest'") }}) then 'rest'
            when standing = 2 then written
            when folded = first_value(folded) over (partition by scope, likeness order by standing desc, uses desc, written collate "C")
                then first_value(written) over (partition by scope, likeness order by standing desc, uses desc, written collate "C")
            else cast(cast('geofair: ' || written || ' and ' || first_value(written) over (partition by scope, likeness order by standing desc, uses desc, written collate "C") || ' may be one name. Spell them alike, or rename one' as integer) as text)
        end as name,
        max(standing) over (partition by scope, likeness) as standing,
        sum(uses) over (partition by scope, likeness) as uses
    from (
        select *, {{ geofair.likeness("folded") }} as likeness
        from (
            select scope, written, max(standing) as standing, sum(uses) as uses, trim(trailing '.' from replace(trim({{ geofair.folded("written") }}), chr(223), 'ss')) as folded
            from (
                select scheme as scope, trim(cast(group_name as text)) as written, 1 as standing, count(*) as uses
                from geofair_given_groups where group_name is not null group by 1, 2
                union all
                select scheme as scope, trim(cast(group_name as text)) as written, 1 as standing, count(*) as uses
                from geofair_given_country_groups where group_name is not null group by 1, 2
            ) as mentions
            group by scope, written
        ) as spellings
    ) as spellings
),

geofair_named_groups as (
    select scheme, item_id, place, group_names.name as group_name
    from geofair_given_groups as given
    left join geofair_group_names as group_names on group_names.written = trim(cast(given.group_name as text)) and group_names.scope = given.scheme
),

geofair_item_labels as (
    select *
    from (
        select scheme, item_id, group_name, row_number() over (partition by scheme, item_id order by group_name is null, min(place) nulls last, group_name collate "C") as "position"
        from (select * from geofair_named_groups where item_id is not null) as given
        group by scheme, item_id, group_name
    ) as pairs
    where group_name is not null or "position" = 1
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

geofair_items as (
    select item_id, row_number() over (order by item_id) as profile_id, in_catalogue
    from geofair_listed_items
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
      served.clicked as clicked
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
      clicked as clicked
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
      served.clicked as clicked
    from geofair_served_impressions as served
    left join geofair_segments as segments
      on segments.user_id = served.user_id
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
        count(*) as slots,
        sum(cast(slots.clicked as int)) as clicks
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

geofair_weight_by_rank as (
    select run, rank, {{ geofair.rank_weight(k) }} as weight
    from geofair_discounts
    inner join geofair_runs on rank <= k
),

geofair_settings as (
    select cast('{{ geofair.coproductions() }}' as text) as coproductions
),

geofair_country_groups as (
    select distinct scheme, country, group_names.name as group_name
    from geofair_given_country_groups as given
    left join geofair_group_names as group_names on group_names.written = trim(cast(given.group_name as text)) and group_names.scope = given.scheme
),

geofair_schemes as (
    select scheme, grouped_by, coproductions
    from (
        select scheme, 'country' as grouped_by from geofair_country_groups
        union
        select scheme, 'item' as grouped_by from geofair_item_labels
    ) as schemes
    left join geofair_own_rules using (scheme)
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

geofair_countries as (
    select cast(c0 as text) as country, cast(c1 as text) as continent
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
        ('MK', 'Europe'), ('ML', 'Africa'), ('MM', 'Asia'), ('MN', 'Asia'), ('MO', 'Asia'),
        ('MP', 'Oceania'), ('MQ', 'North America'), ('MR', 'Africa'), ('MS', 'North America'),
        ('MT', 'Europe'), ('MU', 'Africa'), ('MV', 'Asia'), ('MW', 'Africa'), ('MX', 'North America'),
        ('MY', 'Asia'), ('MZ', 'Africa'), ('NA', 'Africa'), ('NC', 'Oceania'), ('NE', 'Africa'),
        ('NF', 'Oceania'), ('NG', 'Africa'), ('NI', 'North America'), ('NL', 'Europe'), ('NO', 'Europe'),
        ('NP', 'Asia'), ('NR', 'Oceania'), ('NU', 'Oceania'), ('NZ', 'Oceania'), ('OM', 'Asia'),
        ('PA', 'North America'), ('PE', 'South America'), ('PF', 'Oceania'), ('PG', 'Oceania'),
        ('PH', 'Asia'), ('PK', 'Asia'), ('PL', 'Europe'), ('PM', 'North America'), ('PN', 'Oceania'),
        ('PR', 'North America'), ('PS', 'Asia'), ('PT', 'Europe'), ('PW', 'Oceania'),
        ('PY', 'South America'), ('QA', 'Asia'), ('RE', 'Africa'), ('RO', 'Europe'), ('RS', 'Europe'),
        ('RU', 'Europe'), ('RW', 'Africa'), ('SA', 'Asia'), ('SB', 'Oceania'), ('SC', 'Africa'),
        ('SD', 'Africa'), ('SE', 'Europe'), ('SG', 'Asia'), ('SH', 'Africa'), ('SI', 'Europe'),
        ('SJ', 'Europe'), ('SK', 'Europe'), ('SL', 'Africa'), ('SM', 'Europe'), ('SN', 'Africa'),
        ('SO', 'Africa'), ('SR', 'South America'), ('SS', 'Africa'), ('ST', 'Africa'),
        ('SV', 'North America'), ('SX', 'North America'), ('SY', 'Asia'), ('SZ', 'Africa'),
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
    ) as listed (c0, c1)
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
        not labels.country is null
        and (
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
          cast(sum(
            case
              when items.in_catalogue
              then cast(1 as double precision) / counted.countries
              else 0
            end
          ) as decimal(38, 12)),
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

geofair_memberships as (
    with labels as (
      select
        rules.scheme,
        rules.coproductions,
        items.item_id,
        countries."position",
        case
          when countries.country is null
          then 'unknown'
          else coalesce(named.group_name, 'rest')
        end as group_name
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
        case
          when own.item_id is null
          then 'rest'
          else coalesce(own.group_name, 'unknown')
        end as group_name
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
      case
        when coproductions = 'whole'
        then 1
        else cast(part as double precision) / whole
      end as weight
    from parts
    where
      coproductions <> 'whole' or group_name <> 'rest' or part = whole
),

geofair_target_scheme_names as (
    select
        scope,
        written,
        case
            when likeness in ({{ geofair.likeness("''") }}) then null
            when standing = 2 then written
            when folded = first_value(folded) over (partition by scope, likeness order by standing desc, uses desc, written collate "C")
                then first_value(written) over (partition by scope, likeness order by standing desc, uses desc, written collate "C")
            else cast(cast('geofair: ' || written || ' and ' || first_value(written) over (partition by scope, likeness order by standing desc, uses desc, written collate "C") || ' may be one name. Spell them alike, or rename one' as integer) as text)
        end as name,
        max(standing) over (partition by scope, likeness) as standing,
        sum(uses) over (partition by scope, likeness) as uses
    from (
        select *, {{ geofair.likeness("folded") }} as likeness
        from (
            select scope, written, max(standing) as standing, sum(uses) as uses, trim(trailing '.' from replace(trim({{ geofair.folded("written") }}), chr(223), 'ss')) as folded
            from (
                select '' as scope, scheme as written, 2 as standing, 0 as uses
                from geofair_scheme_rules where scheme is not null group by 1, 2
                union all
                select '' as scope, trim(cast(scheme as text)) as written, 0 as standing, 0 as uses
                from geofair_table_targets where scheme is not null group by 1, 2
            ) as mentions
            group by scope, written
        ) as spellings
    ) as spellings
),

geofair_basis_names as (
    select
        scope,
        written,
        case
            when likeness in ({{ geofair.likeness("''") }}) then null
            when standing = 2 then written
            when folded = first_value(folded) over (partition by scope, likeness order by standing desc, uses desc, written collate "C")
                then first_value(written) over (partition by scope, likeness order by standing desc, uses desc, written collate "C")
            else cast(cast('geofair: ' || written || ' and ' || first_value(written) over (partition by scope, likeness order by standing desc, uses desc, written collate "C") || ' may be one name. Spell them alike, or rename one' as integer) as text)
        end as name,
        max(standing) over (partition by scope, likeness) as standing,
        sum(uses) over (partition by scope, likeness) as uses
    from (
        select *, {{ geofair.likeness("folded") }} as likeness
        from (
            select scope, written, max(standing) as standing, sum(uses) as uses, trim(trailing '.' from replace(trim({{ geofair.folded("written") }}), chr(223), 'ss')) as folded
            from (
                select '' as scope, trim(cast(basis as text)) as written, 1 as standing, count(*) as uses
                from geofair_table_targets where basis is not null group by 1, 2
            ) as mentions
            group by scope, written
        ) as spellings
    ) as spellings
),

geofair_given_targets as (
    select
        target_scheme_names.name as scheme,
        basis_names.name as basis,
        segment_names.name as segment,
        group_name,
        coalesce(cast(min_share as double precision), 0) as min_share,
        coalesce(cast(max_share as double precision), 1) as max_share
    from geofair_table_targets as given
    left join geofair_target_scheme_names as target_scheme_names on target_scheme_names.written = trim(cast(given.scheme as text))
    left join geofair_basis_names as basis_names on basis_names.written = trim(cast(given.basis as text))
    left join geofair_segment_names as segment_names on segment_names.written = trim(cast(given.segment as text))
),

geofair_target_group_names as (
    select
        scope,
        written,
        case
            when likeness in ({{ geofair.likeness("'n/a'") }}, {{ geofair.likeness("'#n/a'") }}, {{ geofair.likeness("'<na>'") }}, {{ geofair.likeness("'nan'") }}, {{ geofair.likeness("'null'") }}, {{ geofair.likeness("chr(92) || 'n'") }}, {{ geofair.likeness("'-'") }}, {{ geofair.likeness("''") }}, {{ geofair.likeness("'unknown'") }}) then null
            when likeness in ({{ geofair.likeness("'rest'") }}) then 'rest'
            when standing = 2 then written
            when folded = first_value(folded) over (partition by scope, likeness order by standing desc, uses desc, written collate "C")
                then first_value(written) over (partition by scope, likeness order by standing desc, uses desc, written collate "C")
            else cast(cast('geofair: ' || written || ' and ' || first_value(written) over (partition by scope, likeness order by standing desc, uses desc, written collate "C") || ' may be one name. Spell them alike, or rename one' as integer) as text)
        end as name,
        max(standing) over (partition by scope, likeness) as standing,
        sum(uses) over (partition by scope, likeness) as uses
    from (
        select *, {{ geofair.likeness("folded") }} as likeness
        from (
            select scope, written, max(standing) as standing, sum(uses) as uses, trim(trailing '.' from replace(trim({{ geofair.folded("written") }}), chr(223), 'ss')) as folded
            from (
                select scheme as scope, group_name as written, 2 as standing, 0 as uses
                from geofair_scheme_countries where group_name is not null group by 1, 2
                union all
                select scheme as scope, group_name as written, 2 as standing, 0 as uses
                from geofair_item_labels where group_name is not null group by 1, 2
                union all
                select scheme as scope, trim(cast(group_name as text)) as written, 0 as standing, 0 as uses
                from geofair_given_targets where group_name is not null group by 1, 2
            ) as mentions
            group by scope, written
        ) as spellings
    ) as spellings
),

geofair_own_targets as (
    select
        scheme, basis, segment, name as group_name, min_share, max_share,
        concat(group_name, ' in scheme ', scheme) as named,
        case
            when scheme is null or scheme not in (select scheme from geofair_scheme_rules)
                then 'names no scheme of the project'
            when basis is null or lower(basis) in ('items', 'ratings') then 'needs a basis with a name of its own'
            when name is null or standing = 0 and (name <> 'rest' or scheme in ('continent', 'country'))
                then 'names no group of that scheme'
            when not (0 <= min_share and min_share <= max_share and max_share <= 1)
                then 'needs a floor and a cap from 0 to 1, in that order'
            when count(*) over (partition by scheme, basis, segment, name) > 1 then 'is given twice'
        end as fault
    from geofair_given_targets as given
    left join geofair_target_group_names as target_group_names on target_group_names.written = trim(cast(given.group_name as text)) and target_group_names.scope = given.scheme
),

geofair_wanted_segments as (
    select name as segment from geofair_segment_names
    where exists (select 1 from geofair_segments)
        and {{ not log and not var("geofair_allow_empty_segments", false) }}
),

geofair_faults as (
    select 'the table of groups has no row for scheme ' || name as problem
    from geofair_scheme_names where uses = 0
    union all
    select name || ' is a list of groups. Give each its own row' as problem
    from geofair_group_names where standing = 1 and (name like '%|%' or name like '[%]')
    union all
    select lists.name || ' may be a list of groups. Give each its own row' as problem
    from geofair_group_names as lists
    inner join geofair_group_names as parts on parts.scope = lists.scope and parts.name <> lists.name
    where lists.standing = 1 and translate(lists.name, ',;/', '') <> lists.name and position(
        ',' || replace(parts.name, ' ', '') || ',' in ',' || translate(lists.name, ';/ ', ',,') || ','
    ) > 0 and {{ not var("geofair_keep_labels_whole", false) }}
    union all
    select 'a row of geofair_groups has no scheme' from geofair_given_groups where scheme is null
    union all
    select 'a row of geofair_country_groups lacks a scheme, a country or a group'
    from geofair_country_groups where scheme || country || group_name is null
    union all
    select country || ' is in several groups of scheme ' || scheme
    from geofair_country_groups group by scheme, country having count(*) > 1
    union all
    select 'there are two schemes named ' || scheme
    from geofair_scheme_rules group by scheme having count(*) > 1
    union all
    select 'the target for ' || named || ' ' || fault from geofair_own_targets where fault is not null
    union all
    select 'no user has the segment ' || segment || ' of a target or the catalogue' as problem
    from geofair_wanted_segments
    where segment not in (select name from geofair_segment_names where uses > 0 and name is not null)
        and segment <> 'unassigned'
),

geofair_guarded as (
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
    ) as guarded
    where '' = (
        select case when count(*) = 0 then '' else cast(cast('geofair: ' || min(problem) as integer) as text) end
        from (
            select problem from geofair_faults where {{ not invocation_args_dict.get("empty") }}
        ) as problems
    )
),

geofair_profiles as (
    select * from geofair_guarded
),

geofair_batches as (
    select distinct run_id, "day", surface, segment from geofair_impressions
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

geofair_groups as (
    select * from geofair_scheme_groups
),

geofair_tallied as (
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

geofair_group_totals as (
    {%- if refuse_unlabelled %}
    select *
    from (select *, sum(all_slots - labelled_slots) over (partition by run, granularity, pooled, scheme) / nullif(sum(all_slots) over (partition by run, granularity, pooled, scheme), 0) as unlabelled from geofair_tallied) as shown
    where '' = case
        when unlabelled = 1 or unlabelled > {{ 1 if var("geofair_allow_unlabelled", false) else 0.5 }} + 1e-12 then cast(cast('geofair: only ' || cast(cast(100 * (1 - unlabelled) as decimal(4, 1)) as text) || '% of the slots have a label in scheme ' || scheme || '. Make the ids agree' || case when unlabelled < 1 then ', or allow unlabelled lists' else '' end as integer) as text)
        else ''
    end
    {%- else %}
    select * from geofair_tallied
    {%- endif %}
),

geofair_table_ratings as (
    select * from {{ geofair.optional('geofair_ratings', ['user_id', 'item_id']) }}
),

geofair_ratings as (
    select user_id, item_id, cast(null as double precision) as rating, 'train' as part, true as is_latest, false as is_implicit
    from (
    select distinct cast(user_id as text) as user_id, cast(item_id as text) as item_id from geofair_table_ratings
    ) as pairs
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

geofair_availability as (
    select
      'whole' as partition_name,
      item_id as item_id
    from geofair_items
    where
      in_catalogue
    union all
    select distinct
      case
        when own.segment is null
        then 'everywhere'
        else concat('only in ', own.segment)
      end as partition_name,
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
      cast(amount as double precision) / nullif(
        cast(sum(amount_once) over (partition by pooled, segment, scheme, basis) as double precision),
        0
      ) as share,
      amount as amount,
      mean_rating as mean_rating
    from by_group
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

geofair_outdated as (
    select cast(c0 as integer) as "run_id"
    from (values
        (null)
    ) as listed (c0) where false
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
        case
          when outdated.run_id is null or ranges.basis <> 'ratings'
          then ranges.min_share
        end as min_share,
        case
          when outdated.run_id is null or ranges.basis <> 'ratings'
          then ranges.max_share
        end as max_share,
        cast(totals.slots as double precision) / nullif(case when ranges.is_own then totals.all_slots else totals.labelled_slots end, 0) as visibility,
        cast(totals.exposure as double precision) / nullif(
          case when ranges.is_own then totals.all_exposure else totals.labelled_exposure end,
          0
        ) as exposure,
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

geofair_item_groups as (
    select
      profiles.scheme as scheme,
      items.item_id as item_id,
      profiles.group_name as group_name,
      profiles.weight as weight
    from geofair_items as items
    inner join geofair_profiles as profiles
      on profiles.profile_id = items.profile_id
)

{% endmacro %}

{# dbt lets a failed test stop only models that rest on all that the test reads. So this one does. #}
{% macro checked(rows) %}
{%- for name in ['countries', 'groups', 'country_groups', 'segments', 'catalogue', 'ratings', 'traffic', 'targets'] %}{% do var("geofair_" ~ name, none) %}{% endfor %}
select * from {{ rows }}
{% endmacro %}

{# The lists that a table of prices gives. #}
{% macro priced(candidates, prices, ties_by, scored_by, passes, loss, per_segment, fallback, far_apart) %}
{{- geofair.no_jit() }}
with geofair_table_prices as (
    select * from {{ prices }}
),

geofair_fit as (
    select
        cast(min_score as double precision) as min_score,
        cast(price_step as double precision) as price_step,
        cast(lowest as double precision) as lowest,
        cast(case when fault is null then highest else cast(cast(cast('geofair: the table of prices ' || fault as integer) as text) as double precision) end as double precision) as highest,
        cast(widest_tie as double precision) as widest_tie,
        cast(case when fault is null then deepest else cast(cast(cast('geofair: the table of prices ' || fault as integer) as text) as double precision) end as bigint) as deepest,
        cast(k as bigint) as k,
        cast(protect_top as bigint) as protect_top,
        cast(newcomers as bigint) as newcomers,
        cast(heaps as bigint) as heaps,
        cast(unknown_key as bigint) as unknown_key
    from (
        select
            coalesce(max(case when kind = 'setting' and name = 'min_score' then cast(number as double precision) end), cast('-1e+38' as double precision)) as min_score,
            coalesce(max(case when kind = 'setting' and name = 'price_step' then cast(number as double precision) end), cast('1' as double precision)) as price_step,
            coalesce(max(case when kind = 'setting' and name = 'lowest' then cast(number as double precision) end), cast('1' as double precision)) as lowest,
            coalesce(max(case when kind = 'setting' and name = 'highest' then cast(number as double precision) end), cast('1' as double precision)) as highest,
            coalesce(max(case when kind = 'setting' and name = 'widest_tie' then cast(number as double precision) end), cast('1' as double precision)) as widest_tie,
            coalesce(max(case when kind = 'setting' and name = 'deepest' then cast(number as double precision) end), cast('1' as double precision)) as deepest,
            max(case when kind = 'setting' and name = 'k' then cast(number as double precision) end) as k,
            max(case when kind = 'setting' and name = 'protect_top' then cast(number as double precision) end) as protect_top,
            max(case when kind = 'setting' and name = 'newcomers' then cast(number as double precision) end) as newcomers,
            max(case when kind = 'setting' and name = 'heaps' then cast(number as double precision) end) as heaps,
            max(case when kind = 'setting' and name = 'unknown_key' then cast(number as double precision) end) as unknown_key,
            case
                when sum(case when kind <> 'checksum' then {{ geofair.from_hex("substr(md5(cast(concat_ws('', cast(run as text), cast(kind as text), cast(segment as text), cast(scheme as text), cast(group_name as text), cast(name as text)) as text)), 1, 7)") }} end) = max(case when kind = 'checksum' then cast(number as double precision) end)
                    then 'needs ' || min(case when kind = 'needs' and not (name like 'policy: %' or name in ('layout 1', {{ geofair.offered(ties_by, scored_by, passes, loss, per_segment) }})) then name end)
                    || ', and this query was written for other prices'
                else 'does not hold exactly the rows of one export'
            end as fault
        from geofair_table_prices
    ) as fit
),

geofair_numbered as (
    {%- if ties_by == 'input' %}
    {%- if ties_by == 'number' %}
    select *, row_number() over (partition by user_id order by input_rank nulls first, cast(item_id as bigint)) as plain_rank
    {%- else %}
    select *, row_number() over (partition by user_id order by input_rank nulls first, cast(item_id as text) collate "C") as plain_rank
    {%- endif %}
    {%- else %}
    {%- if ties_by == 'number' %}
    select *, row_number() over (partition by user_id order by score desc, cast(item_id as bigint)) as plain_rank
    {%- else %}
    select *, row_number() over (partition by user_id order by score desc, cast(item_id as text) collate "C") as plain_rank
    {%- endif %}
    {%- endif %}
    from (
    {%- if scored_by == 'rank' %}
    {%- if ties_by == 'input' %}
        select candidates.user_id, candidates.item_id, candidates.rank as input_rank
    {%- else %}
        select candidates.user_id, candidates.item_id, coalesce(cast(candidates.score as double precision), cast('NaN' as double precision)) as score
    {%- endif %}
    {%- else %}
    {%- if ties_by == 'input' %}
        select candidates.user_id, candidates.item_id, coalesce(cast(candidates.score as double precision), cast('NaN' as double precision)) as score, candidates.rank as input_rank
    {%- else %}
        select candidates.user_id, candidates.item_id, coalesce(cast(candidates.score as double precision), cast('NaN' as double precision)) as score
    {%- endif %}
    {%- endif %}
        from (select * from {{ candidates }}) as candidates
    {%- if scored_by == 'rank' %}
    {%- if ties_by == 'input' %}
    {%- else %}
        where cast(candidates.score as double precision) >= (select min_score from geofair_fit) or candidates.score is null
    {%- endif %}
    {%- else %}
        where cast(candidates.score as double precision) >= (select min_score from geofair_fit) or candidates.score is null
    {%- endif %}
    ) as given
),

geofair_units as (
    {%- if scored_by == 'rank' %}
    select 1 as unread
    {%- else %}
    {%- if loss == 'relative' %}
    select user_id, case when max(score) > 0 then max(score) else 1 end as unit
    from geofair_numbered where plain_rank > (select protect_top from geofair_fit)
    group by user_id
    {%- else %}
    select 1 as unread
    {%- endif %}
    {%- endif %}
),

geofair_table_segments as (
    select * from {{ geofair.optional('geofair_segments', ['user_id', 'segment']) }}
),

geofair_segment_prices as (
    select cast(number as double precision) as segment_no, cast(segment as text) as segment, cast(tie_width as double precision) as tie_width, cast(tie_slope as double precision) as tie_slope, cast(admit_price as double precision) as admit_price, cast(position_price as double precision) as position_price
    from geofair_table_prices where kind = 'segment'
),

geofair_known_segments as (
    select segment from geofair_segment_prices
),

geofair_segment_names as (
    select
        scope,
        written,
        case
            when likeness in ({{ geofair.likeness("'n/a'") }}, {{ geofair.likeness("'#n/a'") }}, {{ geofair.likeness("'<na>'") }}, {{ geofair.likeness("'nan'") }}, {{ geofair.likeness("'null'") }}, {{ geofair.likeness("chr(92) || 'n'") }}, {{ geofair.likeness("'-'") }}, {{ geofair.likeness("''") }}) then null
            when likeness in ({{ geofair.likeness("'unassigned'") }}) then 'unassigned'
            when standing = 2 then written
            when folded = first_value(folded) over (partition by scope, likeness order by standing desc, uses desc, written collate "C")
                then first_value(written) over (partition by scope, likeness order by standing desc, uses desc, written collate "C")
            else cast(cast('geofair: ' || written || ' and ' || first_value(written) over (partition by scope, likeness order by standing desc, uses desc, written collate "C") || ' may be one name. Spell them alike, or rename one' as integer) as text)
        end as name,
        max(standing) over (partition by scope, likeness) as standing,
        sum(uses) over (partition by scope, likeness) as uses
    from (
        select *, {{ geofair.likeness("folded") }} as likeness
        from (
            select scope, written, max(standing) as standing, sum(uses) as uses, trim(trailing '.' from replace(trim({{ geofair.folded("written") }}), chr(223), 'ss')) as folded
            from (
                select '' as scope, segment as written, 2 as standing, 0 as uses
                from geofair_known_segments where segment is not null group by 1, 2
                union all
                select '' as scope, trim(cast(segment as text)) as written, 1 as standing, count(*) as uses
                from geofair_table_segments where segment is not null group by 1, 2
            ) as mentions
            group by scope, written
        ) as spellings
    ) as spellings
),

geofair_segments as (
    select
        user_id,
        case when min(segment) = max(segment) then min(segment) else cast(cast('geofair: user ' || user_id || ' has several segments' as integer) as text) end as segment
    from (
        select cast(user_id as text) as user_id, segment_names.name as segment
        from geofair_table_segments as given
        left join geofair_segment_names as segment_names on segment_names.written = trim(cast(given.segment as text))
    ) as given
    where user_id is not null and segment <> 'unassigned'
    group by user_id
),

geofair_scheme_rules as (
    select *, 'country' as grouped_by from (
    select cast(scheme as text) as scheme, cast(name as text) as coproductions
    from geofair_table_prices where kind = 'country_scheme'
    ) as schemes
    union all
    select *, 'item' as grouped_by from (
    select cast(scheme as text) as scheme, cast(name as text) as coproductions
    from geofair_table_prices where kind = 'item_scheme'
    ) as schemes
),

geofair_table_catalogue as (
    select * from {{ geofair.optional('geofair_catalogue', ['item_id', 'segment']) }}
),

geofair_catalogue as (
    select distinct item_id, segment
    from (
        select cast(item_id as text) as item_id, cast(null as text) as segment from geofair_table_catalogue
    ) as given
    where item_id is not null
),

geofair_table_countries as (
    select * from {{ geofair.optional('geofair_countries', ['item_id', 'country', 'position']) }}
),

geofair_other_items as (
    select cast(name as text) as item_id
    from geofair_table_prices where kind = 'item'
),

geofair_given_countries as (
    select
        item_id, place,
        case
            when position('/' || code || '/' in
                '/AD/ /AE/ /AF/ /AG/ /AI/ /AL/ /AM/ /AO/ /AQ/ /AR/ /AS/ /AT/ /AU/ /AW/ /AX/ /AZ/
                /BA/ /BB/ /BD/ /BE/ /BF/ /BG/ /BH/ /BI/ /BJ/ /BL/ /BM/ /BN/ /BO/ /BQ/ /BR/ /BS/ /BT/
                /BV/ /BW/ /BY/ /BZ/ /CA/ /CC/ /CD/ /CF/ /CG/ /CH/ /CI/ /CK/ /CL/ /CM/ /CN/ /CO/ /CR/
                /CU/ /CV/ /CW/ /CX/ /CY/ /CZ/ /DE/ /DJ/ /DK/ /DM/ /DO/ /DZ/ /EC/ /EE/ /EG/ /EH/ /ER/
                /ES/ /ET/ /FI/ /FJ/ /FK/ /FM/ /FO/ /FR/ /GA/ /GB/ /GD/ /GE/ /GF/ /GG/ /GH/ /GI/ /GL/
                /GM/ /GN/ /GP/ /GQ/ /GR/ /GS/ /GT/ /GU/ /GW/ /GY/ /HK/ /HM/ /HN/ /HR/ /HT/ /HU/ /ID/
                /IE/ /IL/ /IM/ /IN/ /IO/ /IQ/ /IR/ /IS/ /IT/ /JE/ /JM/ /JO/ /JP/ /KE/ /KG/ /KH/ /KI/
                /KM/ /KN/ /KP/ /KR/ /KW/ /KY/ /KZ/ /LA/ /LB/ /LC/ /LI/ /LK/ /LR/ /LS/ /LT/ /LU/ /LV/
                /LY/ /MA/ /MC/ /MD/ /ME/ /MF/ /MG/ /MH/ /MK/ /ML/ /MM/ /MN/ /MO/ /MP/ /MQ/ /MR/ /MS/
                /MT/ /MU/ /MV/ /MW/ /MX/ /MY/ /MZ/ /NA/ /NC/ /NE/ /NF/ /NG/ /NI/ /NL/ /NO/ /NP/ /NR/
                /NU/ /NZ/ /OM/ /PA/ /PE/ /PF/ /PG/ /PH/ /PK/ /PL/ /PM/ /PN/ /PR/ /PS/ /PT/ /PW/ /PY/
                /QA/ /RE/ /RO/ /RS/ /RU/ /RW/ /SA/ /SB/ /SC/ /SD/ /SE/ /SG/ /SH/ /SI/ /SJ/ /SK/ /SL/
                /SM/ /SN/ /SO/ /SR/ /SS/ /ST/ /SV/ /SX/ /SY/ /SZ/ /TC/ /TD/ /TF/ /TG/ /TH/ /TJ/ /TK/
                /TL/ /TM/ /TN/ /TO/ /TR/ /TT/ /TV/ /TW/ /TZ/ /UA/ /UG/ /UM/ /US/ /UY/ /UZ/ /VA/ /VC/
                /VE/ /VG/ /VI/ /VN/ /VU/ /WF/ /WS/ /XK/ /YE/ /YT/ /ZA/ /ZM/ /ZW/ /AN/ /CSHH/ /CSXX/
                /SU/ /XAH/ /XBI/ /XOE/ /XRE/ /YU/') > 0 and length(code) <= 4 then code
            when code is null or code in ('N/A', '#N/A', '<NA>', 'NAN', 'NULL', chr(92) || 'N', '-', '', 'XX', 'ZZ', 'UNKNOWN') or code in (select cast(name as text) as name
    from geofair_table_prices where kind = 'no_country') then null
            else case code when 'DD' then 'DE' when 'EL' then 'GR' when 'FX' then 'FR' when 'TP' then 'TL' when 'UK' then 'GB' when 'XC' then 'CSHH' when 'XG' then 'DE' when 'XI' then 'GB' when 'ZR' then 'CD' when 'ソ連' then 'SU' when '东德' then 'DE' when '内地' then 'CN' when '大陆' then 'CN' when '大陸' then 'CN' when '東德' then 'DE' when '澳門' then 'MO' when '澳门' then 'MO' when '臺灣' then 'TW' when '苏联' then 'SU' when '蘇聯' then 'SU' when '西德' then 'DE' when '香港' then 'HK' else cast(cast('geofair: the country ' || code || ' is not an ISO 3166-1 alpha-2 code' as integer) as text) end
        end as country
    from (
    {%- if geofair.is_first('countries') %}
        select cast(item_id as text) as item_id, "position" as place, upper(trim(cast(country as text))) as code
    {%- else %}
        select cast(item_id as text) as item_id, 1 as place, upper(trim(cast(country as text))) as code
    {%- endif %}
        from geofair_table_countries
    ) as given
    union all
    select cast(item_id as text) as item_id, 1 as place, cast(null as text) as country from geofair_other_items
),

geofair_item_countries as (
    select *
    from (
        select item_id, country, row_number() over (partition by item_id order by country is null, min(place) nulls last, country collate "C") as "position"
        from (select * from geofair_given_countries where item_id is not null) as given
        group by item_id, country
    ) as pairs
    where country is not null or "position" = 1
),

geofair_table_groups as (
    select * from {{ geofair.optional('geofair_groups', ['scheme', 'item_id', 'group_name', 'position']) }}
),

geofair_known_schemes as (
    select cast(scheme as text) as scheme
    from geofair_table_prices where kind = 'item_scheme'
),

geofair_scheme_names as (
    select
        scope,
        written,
        case
            when likeness in ({{ geofair.likeness("''") }}) then null
            when standing = 2 then written
            when folded = first_value(folded) over (partition by scope, likeness order by standing desc, uses desc, written collate "C")
                then first_value(written) over (partition by scope, likeness order by standing desc, uses desc, written collate "C")
            else cast(cast('geofair: ' || written || ' and ' || first_value(written) over (partition by scope, likeness order by standing desc, uses desc, written collate "C") || ' may be one name. Spell them alike, or rename one' as integer) as text)
        end as name,
        max(standing) over (partition by scope, likeness) as standing,
        sum(uses) over (partition by scope, likeness) as uses
    from (
        select *, {{ geofair.likeness("folded") }} as likeness
        from (
            select scope, written, max(standing) as standing, sum(uses) as uses, trim(trailing '.' from replace(trim({{ geofair.folded("written") }}), chr(223), 'ss')) as folded
            from (
                select '' as scope, scheme as written, 2 as standing, 0 as uses
                from geofair_known_schemes where scheme is not null group by 1, 2
                union all
                select '' as scope, trim(cast(scheme as text)) as written, 1 as standing, count(*) as uses
                from geofair_table_groups as given where scheme is not null group by 1, 2
            ) as mentions
            group by scope, written
        ) as spellings
    ) as spellings
),

geofair_given_groups as (
    select
    {%- if geofair.is_first('groups') %}
        scheme_names.name as scheme, cast(item_id as text) as item_id, "position" as place, group_name
    {%- else %}
        scheme_names.name as scheme, cast(item_id as text) as item_id, 1 as place, group_name
    {%- endif %}
    from geofair_table_groups as given
    left join geofair_scheme_names as scheme_names on scheme_names.written = trim(cast(given.scheme as text))
    where true
),

geofair_known_labels as (
    select cast(scheme as text) as scheme, cast(name as text) as group_name
    from geofair_table_prices where kind = 'label'
),

geofair_group_names as (
    select
        scope,
        written,
        case
            when likeness in ({{ geofair.likeness("'n/a'") }}, {{ geofair.likeness("'#n/a'") }}, {{ geofair.likeness("'<na>'") }}, {{ geofair.likeness("'nan'") }}, {{ geofair.likeness("'null'") }}, {{ geofair.likeness("chr(92) || 'n'") }}, {{ geofair.likeness("'-'") }}, {{ geofair.likeness("''") }}, {{ geofair.likeness("'unknown'") }}) then null
            when likeness in ({{ geofair.likeness("'rest'") }}) then 'rest'
            when standing = 2 then written
            when folded = first_value(folded) over (partition by scope, likeness order by standing desc, uses desc, written collate "C")
                then first_value(written) over (partition by scope, likeness order by standing desc, uses desc, written collate "C")
            else cast(cast('geofair: ' || written || ' and ' || first_value(written) over (partition by scope, likeness order by standing desc, uses desc, written collate "C") || ' may be one name. Spell them alike, or rename one' as integer) as text)
        end as name,
        max(standing) over (partition by scope, likeness) as standing,
        sum(uses) over (partition by scope, likeness) as uses
    from (
        select *, {{ geofair.likeness("folded") }} as likeness
        from (
            select scope, written, max(standing) as standing, sum(uses) as uses, trim(trailing '.' from replace(trim({{ geofair.folded("written") }}), chr(223), 'ss')) as folded
            from (
                select scheme as scope, group_name as written, 2 as standing, 0 as uses
                from geofair_known_labels where group_name is not null group by 1, 2
                union all
                select scheme as scope, trim(cast(group_name as text)) as written, 1 as standing, count(*) as uses
                from geofair_given_groups where group_name is not null group by 1, 2
            ) as mentions
            group by scope, written
        ) as spellings
    ) as spellings
),

geofair_named_groups as (
    select scheme, item_id, place, group_names.name as group_name
    from geofair_given_groups as given
    left join geofair_group_names as group_names on group_names.written = trim(cast(given.group_name as text)) and group_names.scope = given.scheme
),

geofair_item_labels as (
    select *
    from (
        select scheme, item_id, group_name, row_number() over (partition by scheme, item_id order by group_name is null, min(place) nulls last, group_name collate "C") as "position"
        from (select * from geofair_named_groups where item_id is not null) as given
        group by scheme, item_id, group_name
    ) as pairs
    where group_name is not null or "position" = 1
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

geofair_scheme_countries as (
    select cast(scheme as text) as scheme, cast(name as text) as country, cast(group_name as text) as group_name
    from geofair_table_prices where kind = 'country'
),

geofair_memberships as (
    with labels as (
      select
        rules.scheme,
        rules.coproductions,
        items.item_id,
        countries."position",
        case
          when countries.country is null
          then 'unknown'
          else coalesce(named.group_name, 'rest')
        end as group_name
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
        case
          when own.item_id is null
          then 'rest'
          else coalesce(own.group_name, 'unknown')
        end as group_name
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
      case
        when coproductions = 'whole'
        then 1
        else cast(part as double precision) / whole
      end as weight
    from parts
    where
      coproductions <> 'whole' or group_name <> 'rest' or part = whole
),

geofair_group_prices as (
    select cast(number as double precision) as segment_no, cast(scheme as text) as scheme, cast(group_name as text) as group_name, cast(admit_price as double precision) as admit_price, cast(position_price as double precision) as position_price
    from geofair_table_prices where kind = 'group'
),

geofair_item_prices as (
    select
        segments.segment_no,
        members.item_id,
        max(segments.step) * sum(floor(members.weight * (coalesce(prices.admit_price, 0) / segments.step))) as admit_price,
        max(segments.step) * sum(floor(members.weight * (coalesce(prices.position_price, 0) / segments.step))) as position_price,
        cast(sum(floor(members.weight * (8 * {{ geofair.from_hex("substr(md5(cast(members.group_name as text)), 1, 7)") }} + 1))) as bigint) % 2147483647 as tie_key
    from geofair_memberships as members
    cross join (select segment_no, (select price_step from geofair_fit) as step from geofair_segment_prices) as segments
    left join geofair_group_prices as prices
        on prices.segment_no = segments.segment_no and prices.scheme = members.scheme
        and prices.group_name = members.group_name
    group by segments.segment_no, members.item_id
),

geofair_floors as (
    {%- if scored_by == 'rank' %}
    select 1 as unread
    {%- else %}
    select
        user_id, {{ geofair.from_hex("substr(md5(cast(user_id as text)), 1, 7)") }} as user_hash,
    {%- if far_apart %}
        case when count(bar) >= (select k from geofair_fit) then min(bar) end as bar,
        case when count(standing) >= (select k from geofair_fit) then min(standing) end as standing
    {%- else %}
    {%- if ties_by == 'input' %}
        case when count(bar) >= (select k from geofair_fit) then min(bar) end as bar,
        case when count(standing) >= (select k from geofair_fit) then min(standing) end as standing
    {%- else %}
        case when count(bar) >= (select k from geofair_fit) then min(bar) end as bar
    {%- endif %}
    {%- endif %}
    from (
    {%- if far_apart %}
    {%- if ties_by == 'input' %}
    {%- if per_segment %}
        select contenders.user_id, max(base + coalesce(prices.admit_price, coalesce(own.admit_price, spare.admit_price, 0))) as bar, max(-contenders.input_rank) as standing
    {%- else %}
        select contenders.user_id, max(base + coalesce(prices.admit_price, coalesce(own.admit_price, 0))) as bar, max(-contenders.input_rank) as standing
    {%- endif %}
    {%- else %}
    {%- if per_segment %}
        select contenders.user_id, max(base + coalesce(prices.admit_price, coalesce(own.admit_price, spare.admit_price, 0))) as bar, max(contenders.score) as standing
    {%- else %}
        select contenders.user_id, max(base + coalesce(prices.admit_price, coalesce(own.admit_price, 0))) as bar, max(contenders.score) as standing
    {%- endif %}
    {%- endif %}
    {%- else %}
    {%- if ties_by == 'input' %}
        select contenders.user_id, max(base) + (select lowest from geofair_fit) as bar, max(-contenders.input_rank) as standing
    {%- else %}
        select contenders.user_id, max(base) + (select lowest from geofair_fit) as bar
    {%- endif %}
    {%- endif %}
        from (
    {%- if loss == 'relative' %}
        select given.*, score / coalesce(unit, 1) as base from (
    {%- else %}
        select given.*, score as base from (
    {%- endif %}
    {%- if ties_by == 'input' %}
            select candidates.user_id, candidates.item_id, coalesce(cast(candidates.score as double precision), cast('NaN' as double precision)) as score, candidates.rank as input_rank
    {%- else %}
            select candidates.user_id, candidates.item_id, coalesce(cast(candidates.score as double precision), cast('NaN' as double precision)) as score
    {%- endif %}
            from (select * from {{ candidates }}) as candidates
            where cast(candidates.score as double precision) >= (select min_score from geofair_fit) or candidates.score is null
        ) as given
    {%- if loss == 'relative' %}
        left join geofair_units as units on units.user_id = given.user_id
    {%- endif %}
        ) as contenders
    {%- if far_apart %}
    {%- if per_segment %}
        left join geofair_segments as users on users.user_id = cast(contenders.user_id as text)
        left join geofair_segment_prices as own on own.segment = coalesce(users.segment, 'unassigned')
        left join geofair_segment_prices as spare on spare.segment = {{ geofair.text(fallback) }}
        left join (select segment_no, item_id, max(admit_price) as admit_price, max(position_price) as position_price, max(tie_key) as tie_key from geofair_item_prices group by segment_no, item_id) as prices on prices.item_id = cast(contenders.item_id as text)
            and prices.segment_no = coalesce(own.segment_no, spare.segment_no)
    {%- else %}
        left join geofair_segment_prices as own on true
        left join (select item_id, max(admit_price) as admit_price, max(position_price) as position_price, max(tie_key) as tie_key from geofair_item_prices group by item_id) as prices on prices.item_id = cast(contenders.item_id as text)
    {%- endif %}
    {%- endif %}
    {%- if ties_by == 'number' %}
        group by contenders.user_id, abs(cast(contenders.item_id as bigint) % (select heaps from geofair_fit))
    {%- else %}
        group by contenders.user_id, abs({{ geofair.scatter("cast(contenders.item_id as text)") }} % (select heaps from geofair_fit))
    {%- endif %}
    ) as heaps
    group by user_id
    {%- endif %}
),

geofair_near as (
    {%- if scored_by == 'rank' %}
    select *, -ln(cast(plain_rank as double precision)) as base, cast('-inf' as double precision) as bar, {{ geofair.from_hex("substr(md5(cast(user_id as text)), 1, 7)") }} as user_hash
    from geofair_numbered
    where plain_rank <= (select deepest from geofair_fit)
    {%- else %}
    select
        given.*,
    {%- if far_apart %}
    {%- if ties_by == 'input' %}
        case when -given.input_rank < floors.standing then coalesce(floors.bar, cast('-inf' as double precision)) else cast('-inf' as double precision) end as bar,
    {%- else %}
        case when given.score < floors.standing then coalesce(floors.bar, cast('-inf' as double precision)) else cast('-inf' as double precision) end as bar,
    {%- endif %}
    {%- else %}
    {%- if ties_by == 'input' %}
        case when -given.input_rank < floors.standing then coalesce(floors.bar, cast('-inf' as double precision)) else cast('-inf' as double precision) end as bar,
    {%- else %}
        coalesce(floors.bar, cast('-inf' as double precision)) as bar,
    {%- endif %}
    {%- endif %}
        coalesce(floors.user_hash, {{ geofair.from_hex("substr(md5(cast(given.user_id as text)), 1, 7)") }}) as user_hash
    from (
    {%- if loss == 'relative' %}
    select given.*, score / coalesce(unit, 1) as base from (
    {%- else %}
    select given.*, score as base from (
    {%- endif %}
    {%- if ties_by == 'input' %}
        select candidates.user_id, candidates.item_id, coalesce(cast(candidates.score as double precision), cast('NaN' as double precision)) as score, candidates.rank as input_rank
    {%- else %}
        select candidates.user_id, candidates.item_id, coalesce(cast(candidates.score as double precision), cast('NaN' as double precision)) as score
    {%- endif %}
        from (select * from {{ candidates }}) as candidates
        where cast(candidates.score as double precision) >= (select min_score from geofair_fit) or candidates.score is null
    ) as given
    {%- if loss == 'relative' %}
    left join geofair_units as units on units.user_id = given.user_id
    {%- endif %}
    ) as given
    left join geofair_floors as floors on floors.user_id = given.user_id
    {%- if far_apart %}
    {%- if ties_by == 'input' %}
    where given.base + (select widest_tie from geofair_fit) + (select highest from geofair_fit) >= case when -given.input_rank < floors.standing then coalesce(floors.bar, cast('-inf' as double precision)) else cast('-inf' as double precision) end
    {%- else %}
    where given.base + (select widest_tie from geofair_fit) + (select highest from geofair_fit) >= case when given.score < floors.standing then coalesce(floors.bar, cast('-inf' as double precision)) else cast('-inf' as double precision) end
    {%- endif %}
    {%- else %}
    {%- if ties_by == 'input' %}
    where given.base + (select widest_tie from geofair_fit) + (select highest from geofair_fit) >= case when -given.input_rank < floors.standing then coalesce(floors.bar, cast('-inf' as double precision)) else cast('-inf' as double precision) end
    {%- else %}
    where given.base + (select widest_tie from geofair_fit) + (select highest from geofair_fit) >= coalesce(floors.bar, cast('-inf' as double precision))
    {%- endif %}
    {%- endif %}
    {%- endif %}
),

geofair_ranked as (
    {%- if scored_by == 'rank' %}
    select
        contenders.*,
    {%- if per_segment %}
        case
            when coalesce(own.segment, spare.segment) is not null or {{ geofair.text(fallback) }} = 'plain' then coalesce(prices.admit_price, coalesce(own.admit_price, spare.admit_price, 0))
            else cast(cast(cast('geofair: the prices have no segment ' || coalesce(users.segment, 'unassigned') || '. Fit again, or name a fallback' as integer) as text) as double precision)
        end as admit_price,
        coalesce(prices.position_price, coalesce(own.position_price, spare.position_price, 0)) as position_price,
        coalesce(own.tie_width, spare.tie_width, 0) as tie_width,
        coalesce(own.tie_slope, spare.tie_slope, 0) as tie_slope,
    {%- else %}
        coalesce(prices.admit_price, coalesce(own.admit_price, 0)) as admit_price,
        coalesce(prices.position_price, coalesce(own.position_price, 0)) as position_price,
        coalesce(own.tie_width, 0) as tie_width,
        coalesce(own.tie_slope, 0) as tie_slope,
    {%- endif %}
        coalesce(prices.tie_key, (select unknown_key from geofair_fit)) as tie_key,
    {%- if per_segment %}
        base + coalesce(prices.admit_price, coalesce(own.admit_price, spare.admit_price, 0)) as at_least,
        base + (select widest_tie from geofair_fit) + coalesce(prices.admit_price, coalesce(own.admit_price, spare.admit_price, 0)) as at_most
    {%- else %}
        base + coalesce(prices.admit_price, coalesce(own.admit_price, 0)) as at_least,
        base + (select widest_tie from geofair_fit) + coalesce(prices.admit_price, coalesce(own.admit_price, 0)) as at_most
    {%- endif %}
    from geofair_near as contenders
    {%- if far_apart %}
    {%- if per_segment %}
    left join geofair_segments as users on users.user_id = cast(contenders.user_id as text)
    left join geofair_segment_prices as own on own.segment = coalesce(users.segment, 'unassigned')
    left join geofair_segment_prices as spare on spare.segment = {{ geofair.text(fallback) }}
    left join (select segment_no, item_id, max(admit_price) as admit_price, max(position_price) as position_price, max(tie_key) as tie_key from geofair_item_prices group by segment_no, item_id) as prices on prices.item_id = cast(contenders.item_id as text)
        and prices.segment_no = coalesce(own.segment_no, spare.segment_no)
    where base + (select widest_tie from geofair_fit) + coalesce(prices.admit_price, coalesce(own.admit_price, spare.admit_price, 0)) >= bar
    {%- else %}
    left join geofair_segment_prices as own on true
    left join (select item_id, max(admit_price) as admit_price, max(position_price) as position_price, max(tie_key) as tie_key from geofair_item_prices group by item_id) as prices on prices.item_id = cast(contenders.item_id as text)
    where base + (select widest_tie from geofair_fit) + coalesce(prices.admit_price, coalesce(own.admit_price, 0)) >= bar
    {%- endif %}
    {%- else %}
    {%- if per_segment %}
    left join geofair_segments as users on users.user_id = cast(contenders.user_id as text)
    left join geofair_segment_prices as own on own.segment = coalesce(users.segment, 'unassigned')
    left join geofair_segment_prices as spare on spare.segment = {{ geofair.text(fallback) }}
    {%- else %}
    left join geofair_segment_prices as own on true
    {%- endif %}
    left join geofair_item_prices as prices on prices.item_id = cast(contenders.item_id as text)
    {%- if per_segment %}
        and prices.segment_no = coalesce(own.segment_no, spare.segment_no)
    where base + (select widest_tie from geofair_fit) + coalesce(prices.admit_price, coalesce(own.admit_price, spare.admit_price, 0)) >= bar
    {%- else %}
    where base + (select widest_tie from geofair_fit) + coalesce(prices.admit_price, coalesce(own.admit_price, 0)) >= bar
    {%- endif %}
    {%- endif %}
    {%- else %}
    select 1 as unread
    {%- endif %}
),

geofair_near_ranked as (
    {%- if ties_by == 'input' %}
    {%- if ties_by == 'number' %}
    select *, row_number() over (partition by user_id order by input_rank nulls first, cast(item_id as bigint)) as plain_rank
    {%- else %}
    select *, row_number() over (partition by user_id order by input_rank nulls first, cast(item_id as text) collate "C") as plain_rank
    {%- endif %}
    {%- else %}
    {%- if ties_by == 'number' %}
    select *, row_number() over (partition by user_id order by score desc, cast(item_id as bigint)) as plain_rank
    {%- else %}
    select *, row_number() over (partition by user_id order by score desc, cast(item_id as text) collate "C") as plain_rank
    {%- endif %}
    {%- endif %}
    from geofair_near
),

geofair_contenders as (
    {%- if scored_by == 'rank' %}
    select *
    from (
        select *, min(case when plain_rank <= (select k from geofair_fit) then at_least end) over (partition by user_id) as plain_bar
        from geofair_ranked
    ) as ranked
    where plain_rank <= (select k from geofair_fit) or at_most >= plain_bar
    {%- else %}
    select
        contenders.*,
    {%- if per_segment %}
        case
            when coalesce(own.segment, spare.segment) is not null or {{ geofair.text(fallback) }} = 'plain' then coalesce(prices.admit_price, coalesce(own.admit_price, spare.admit_price, 0))
            else cast(cast(cast('geofair: the prices have no segment ' || coalesce(users.segment, 'unassigned') || '. Fit again, or name a fallback' as integer) as text) as double precision)
        end as admit_price,
        coalesce(prices.position_price, coalesce(own.position_price, spare.position_price, 0)) as position_price,
        coalesce(own.tie_width, spare.tie_width, 0) as tie_width,
        coalesce(own.tie_slope, spare.tie_slope, 0) as tie_slope,
    {%- else %}
        coalesce(prices.admit_price, coalesce(own.admit_price, 0)) as admit_price,
        coalesce(prices.position_price, coalesce(own.position_price, 0)) as position_price,
        coalesce(own.tie_width, 0) as tie_width,
        coalesce(own.tie_slope, 0) as tie_slope,
    {%- endif %}
        coalesce(prices.tie_key, (select unknown_key from geofair_fit)) as tie_key
    from geofair_near_ranked as contenders
    {%- if far_apart %}
    {%- if per_segment %}
    left join geofair_segments as users on users.user_id = cast(contenders.user_id as text)
    left join geofair_segment_prices as own on own.segment = coalesce(users.segment, 'unassigned')
    left join geofair_segment_prices as spare on spare.segment = {{ geofair.text(fallback) }}
    left join (select segment_no, item_id, max(admit_price) as admit_price, max(position_price) as position_price, max(tie_key) as tie_key from geofair_item_prices group by segment_no, item_id) as prices on prices.item_id = cast(contenders.item_id as text)
        and prices.segment_no = coalesce(own.segment_no, spare.segment_no)
    where base + (select widest_tie from geofair_fit) + coalesce(prices.admit_price, coalesce(own.admit_price, spare.admit_price, 0)) >= bar
    {%- else %}
    left join geofair_segment_prices as own on true
    left join (select item_id, max(admit_price) as admit_price, max(position_price) as position_price, max(tie_key) as tie_key from geofair_item_prices group by item_id) as prices on prices.item_id = cast(contenders.item_id as text)
    where base + (select widest_tie from geofair_fit) + coalesce(prices.admit_price, coalesce(own.admit_price, 0)) >= bar
    {%- endif %}
    {%- else %}
    {%- if per_segment %}
    left join geofair_segments as users on users.user_id = cast(contenders.user_id as text)
    left join geofair_segment_prices as own on own.segment = coalesce(users.segment, 'unassigned')
    left join geofair_segment_prices as spare on spare.segment = {{ geofair.text(fallback) }}
    {%- else %}
    left join geofair_segment_prices as own on true
    {%- endif %}
    left join geofair_item_prices as prices on prices.item_id = cast(contenders.item_id as text)
    {%- if per_segment %}
        and prices.segment_no = coalesce(own.segment_no, spare.segment_no)
    where base + (select widest_tie from geofair_fit) + coalesce(prices.admit_price, coalesce(own.admit_price, spare.admit_price, 0)) >= bar
    {%- else %}
    where base + (select widest_tie from geofair_fit) + coalesce(prices.admit_price, coalesce(own.admit_price, 0)) >= bar
    {%- endif %}
    {%- endif %}
    {%- endif %}
),

geofair_offers as (
    select *, base + (tie_width * ((user_hash * tie_key) % 2147483647) / 2147483647 + tie_slope * (select k from geofair_fit) / ((select k from geofair_fit) + plain_rank)) as worth from geofair_contenders
),

geofair_outsiders as (
    select *, row_number() over (partition by user_id, plain_rank > (select k from geofair_fit) order by least(plain_rank, (select protect_top from geofair_fit) + 1), worth + admit_price desc, plain_rank) as outsider
    from geofair_offers
),

geofair_admitted as (
    select *, row_number() over (partition by user_id order by least(plain_rank, (select protect_top from geofair_fit) + 1), worth + admit_price desc, plain_rank) as admitted
    from geofair_outsiders
    where plain_rank <= (select k from geofair_fit) or outsider <= (select newcomers from geofair_fit)
),

geofair_lists as (
    {%- if passes == 'both' %}
    select *, row_number() over (partition by user_id order by least(plain_rank, (select protect_top from geofair_fit) + 1), worth + position_price desc, plain_rank) as rank
    {%- else %}
    select *, row_number() over (partition by user_id order by plain_rank) as rank
    {%- endif %}
    from geofair_admitted
    where admitted <= (select k from geofair_fit)
),

geofair_faults as (
    select 'the table of groups has no row for scheme ' || name as problem
    from geofair_scheme_names where uses = 0
    union all
    select name || ' is a list of groups. Give each its own row' as problem
    from geofair_group_names where standing = 1 and (name like '%|%' or name like '[%]')
    union all
    select lists.name || ' may be a list of groups. Give each its own row' as problem
    from geofair_group_names as lists
    inner join geofair_group_names as parts on parts.scope = lists.scope and parts.name <> lists.name
    where lists.standing = 1 and translate(lists.name, ',;/', '') <> lists.name and position(
        ',' || replace(parts.name, ' ', '') || ',' in ',' || translate(lists.name, ';/ ', ',,') || ','
    ) > 0 and {{ not var("geofair_keep_labels_whole", false) }}
    union all
    select 'a row of geofair_groups has no scheme' from geofair_given_groups where scheme is null
),

geofair_guarded as (
    select *
    from (
        select user_id, item_id, cast(rank as integer) as rank
        from (
            select
                *,
                case
                    when user_id is null or item_id is null then 'has a row without an id'
                    when count(*) over (partition by user_id, item_id) > 1 then 'has an item twice'
    {%- if scored_by == 'rank' %}
    {%- if ties_by == 'input' %}
                    when input_rank is null then 'has a row without a rank'
                    when count(*) over (partition by user_id, input_rank) > 1 then 'has a rank twice'
    {%- else %}
                    when score >= cast('Infinity' as double precision) then 'has a score that is null, NaN or infinite'
    {%- endif %}
    {%- else %}
                    when score >= cast('Infinity' as double precision) then 'has a score that is null, NaN or infinite'
    {%- if ties_by == 'input' %}
                    when input_rank is null then 'has a row without a rank'
                    when count(*) over (partition by user_id, input_rank) > 1 then 'has a rank twice'
    {%- endif %}
    {%- endif %}
    {%- if loss == 'relative' %}
                    when score < 0 and rank > (select protect_top from geofair_fit) then 'has a negative score, and the loss is relative'
    {%- endif %}
                end as fault
            from geofair_lists
        ) as lists
        where case when fault is null then '' else cast(cast('geofair: user ' || coalesce(cast(user_id as text), 'null') || ' ' || fault as integer) as text) end = ''
    ) as guarded
    where '' = (
        select case when count(*) = 0 then '' else cast(cast('geofair: ' || min(problem) as integer) as text) end
        from (
            select problem from geofair_faults where {{ not invocation_args_dict.get("empty") }}
        ) as problems
    )
)

select * from geofair_guarded
{% endmacro %}
