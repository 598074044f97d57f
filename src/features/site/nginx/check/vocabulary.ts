// The directives and variables of nginx 1.31 with the modules that its official image has built in.

/** The kinds of block that web.nginx can put a directive in. */
export type Place = "server" | "location" | "server-if" | "location-if" | "limit_except";

export interface Usage {
  readonly places: readonly Place[];
  /** A switch takes `on` or `off`. */
  readonly kind: "plain" | "switch" | "block";
  readonly values: readonly [least: number, most: number];
}

export const NEWEST_KNOWN_MINOR = 31;

const words = (text = ""): string[] => text.match(/\S+/g) ?? [];

/** A signature says how many values a directive takes, and whether a block follows them. */
const SIGNATURES = [
  { key: "noValue", kind: "plain", values: [0, 0] },
  { key: "upToOne", kind: "plain", values: [0, 1] },
  { key: "one", kind: "plain", values: [1, 1] },
  { key: "oneOrTwo", kind: "plain", values: [1, 2] },
  { key: "oneToThree", kind: "plain", values: [1, 3] },
  { key: "oneToFour", kind: "plain", values: [1, 4] },
  { key: "oneOrMore", kind: "plain", values: [1, Infinity] },
  { key: "two", kind: "plain", values: [2, 2] },
  { key: "twoOrThree", kind: "plain", values: [2, 3] },
  { key: "twoOrMore", kind: "plain", values: [2, Infinity] },
  { key: "block", kind: "block", values: [0, 0] },
  { key: "blockWithOneOrTwo", kind: "block", values: [1, 2] },
  { key: "blockWithOneOrMore", kind: "block", values: [1, Infinity] },
  { key: "switch", kind: "switch", values: [1, 1] },
] as const;

/** A group of directives that nginx allows in the same blocks, listed by their argument count (see SIGNATURES). */
type Group = Pick<Usage, "places"> & Partial<Record<(typeof SIGNATURES)[number]["key"], string>>;

const GROUPS: readonly Group[] = [
  {
    places: ["location"],
    noValue: "empty_gif flv internal mp4",
    one: "alias",
    blockWithOneOrMore: "limit_except",
    switch: "random_index",
  },
  { places: ["location", "location-if"], one: "fastcgi_pass grpc_pass memcached_pass scgi_pass uwsgi_pass" },
  { places: ["location", "location-if", "limit_except"], one: "proxy_pass" },
  {
    places: ["server"],
    one: `
      client_header_buffer_size client_header_timeout connection_pool_size http2_body_preread_size
      http2_idle_timeout http2_max_concurrent_pushes http2_max_concurrent_streams http2_max_field_size
      http2_max_header_size http2_max_requests http2_pool_size http2_recv_timeout http2_streams_index_size
      http3_max_concurrent_streams http3_stream_buffer_size max_headers quic_active_connection_id_limit
      quic_host_key request_pool_size ssl_buffer_size ssl_certificate ssl_certificate_key ssl_ciphers
      ssl_client_certificate ssl_crl ssl_dhparam ssl_ecdh_curve ssl_ech_file ssl_ocsp ssl_ocsp_cache
      ssl_ocsp_responder ssl_password_file ssl_session_ticket_key ssl_session_timeout ssl_stapling_file
      ssl_stapling_responder ssl_trusted_certificate ssl_verify_client ssl_verify_depth`,
    oneOrTwo: "ssl_session_cache",
    oneToThree: "ssl_certificate_cache",
    oneOrMore: "client_body_early_read listen server_name ssl_protocols",
    two: "large_client_header_buffers ssl_conf_command",
    switch: `
      http2 http3 http3_hq ignore_invalid_headers merge_slashes quic_gso quic_retry ssl_certificate_compression
      ssl_early_data ssl_prefer_server_ciphers ssl_reject_handshake ssl_session_tickets ssl_stapling
      ssl_stapling_verify underscores_in_headers`,
  },
  {
    places: ["server", "location"],
    upToOne: "stub_status",
    one: `
      add_after_body add_before_body aio ancient_browser_value auth_delay auth_request autoindex_format
      client_body_buffer_size client_body_in_file_only client_body_timeout client_max_body_size default_type
      directio directio_alignment fastcgi_buffer_size fastcgi_busy_buffers_size fastcgi_cache fastcgi_cache_key
      fastcgi_cache_lock_age fastcgi_cache_lock_timeout fastcgi_cache_max_range_offset fastcgi_cache_min_uses
      fastcgi_catch_stderr fastcgi_connect_timeout fastcgi_hide_header fastcgi_index fastcgi_limit_rate
      fastcgi_max_temp_file_size fastcgi_next_upstream_timeout fastcgi_next_upstream_tries fastcgi_pass_header
      fastcgi_read_timeout fastcgi_send_lowat fastcgi_send_timeout fastcgi_socket_rcvbuf fastcgi_socket_sndbuf
      fastcgi_split_path_info fastcgi_store fastcgi_temp_file_write_size grpc_buffer_size grpc_connect_timeout
      grpc_hide_header grpc_next_upstream_timeout grpc_next_upstream_tries grpc_pass_header grpc_read_timeout
      grpc_send_timeout grpc_socket_rcvbuf grpc_socket_sndbuf grpc_ssl_certificate grpc_ssl_certificate_key
      grpc_ssl_ciphers grpc_ssl_crl grpc_ssl_name grpc_ssl_password_file grpc_ssl_trusted_certificate
      grpc_ssl_verify_depth gzip_comp_level gzip_hash gzip_http_version gzip_min_length gzip_static gzip_window
      http2_chunk_size http2_push if_modified_since keepalive_min_timeout keepalive_requests keepalive_time
      limit_conn_log_level limit_conn_status limit_req_log_level limit_req_status lingering_close lingering_time
      lingering_timeout max_ranges memcached_buffer_size memcached_connect_timeout memcached_gzip_flag
      memcached_next_upstream_timeout memcached_next_upstream_tries memcached_read_timeout memcached_send_timeout
      min_delete_depth mirror modern_browser_value mp4_buffer_size mp4_max_buffer_size open_file_cache_min_uses
      open_file_cache_valid postpone_gzipping postpone_output proxy_buffer_size proxy_busy_buffers_size proxy_cache
      proxy_cache_key proxy_cache_lock_age proxy_cache_lock_timeout proxy_cache_max_range_offset
      proxy_cache_min_uses proxy_connect_timeout proxy_headers_hash_bucket_size proxy_headers_hash_max_size
      proxy_hide_header proxy_http_version proxy_limit_rate proxy_max_temp_file_size proxy_method
      proxy_next_upstream_timeout proxy_next_upstream_tries proxy_pass_header proxy_read_timeout proxy_send_lowat
      proxy_send_timeout proxy_set_body proxy_socket_rcvbuf proxy_socket_sndbuf proxy_ssl_certificate
      proxy_ssl_certificate_key proxy_ssl_ciphers proxy_ssl_crl proxy_ssl_name proxy_ssl_password_file
      proxy_ssl_trusted_certificate proxy_ssl_verify_depth proxy_store proxy_temp_file_write_size read_ahead
      real_ip_header referer_hash_bucket_size referer_hash_max_size resolver_timeout satisfy scgi_buffer_size
      scgi_busy_buffers_size scgi_cache scgi_cache_key scgi_cache_lock_age scgi_cache_lock_timeout
      scgi_cache_max_range_offset scgi_cache_min_uses scgi_connect_timeout scgi_hide_header scgi_limit_rate
      scgi_max_temp_file_size scgi_next_upstream_timeout scgi_next_upstream_tries scgi_pass_header scgi_read_timeout
      scgi_send_timeout scgi_socket_rcvbuf scgi_socket_sndbuf scgi_store scgi_temp_file_write_size secure_link
      secure_link_md5 secure_link_secret send_lowat send_timeout sendfile_max_chunk server_tokens set_real_ip_from
      slice ssi_min_file_chunk ssi_value_length subrequest_output_buffer_size tunnel_buffer_size
      tunnel_connect_timeout tunnel_next_upstream_timeout tunnel_next_upstream_tries tunnel_read_timeout
      tunnel_send_lowat tunnel_send_timeout tunnel_socket_rcvbuf tunnel_socket_sndbuf types_hash_bucket_size
      types_hash_max_size userid userid_domain userid_expires userid_mark userid_name userid_p3p userid_path
      userid_service uwsgi_buffer_size uwsgi_busy_buffers_size uwsgi_cache uwsgi_cache_background_update
      uwsgi_cache_key uwsgi_cache_lock_age uwsgi_cache_lock_timeout uwsgi_cache_max_range_offset
      uwsgi_cache_min_uses uwsgi_connect_timeout uwsgi_hide_header uwsgi_limit_rate uwsgi_max_temp_file_size
      uwsgi_modifier1 uwsgi_modifier2 uwsgi_next_upstream_timeout uwsgi_next_upstream_tries uwsgi_pass_header
      uwsgi_read_timeout uwsgi_send_timeout uwsgi_socket_rcvbuf uwsgi_socket_sndbuf uwsgi_ssl_certificate
      uwsgi_ssl_certificate_key uwsgi_ssl_ciphers uwsgi_ssl_crl uwsgi_ssl_name uwsgi_ssl_password_file
      uwsgi_ssl_trusted_certificate uwsgi_ssl_verify_depth uwsgi_store uwsgi_string uwsgi_temp_file_write_size`,
    oneOrTwo: `
      disable_symlinks fastcgi_bind grpc_bind keepalive_disable keepalive_timeout memcached_bind modern_browser
      open_file_cache proxy_bind proxy_cookie_domain proxy_cookie_path proxy_redirect scgi_bind tunnel_bind
      uwsgi_bind`,
    oneToThree: `
      dav_access fastcgi_store_access grpc_ssl_certificate_cache limit_req proxy_ssl_certificate_cache
      proxy_store_access scgi_store_access userid_flags uwsgi_ssl_certificate_cache uwsgi_store_access`,
    oneToFour: `
      client_body_temp_path fastcgi_temp_path open_log_file_cache proxy_cookie_flags proxy_temp_path scgi_temp_path
      uwsgi_temp_path`,
    oneOrMore: `
      addition_types ancient_browser charset_types dav_methods early_hints error_log fastcgi_cache_bypass
      fastcgi_cache_methods fastcgi_cache_use_stale fastcgi_cache_valid fastcgi_ignore_headers fastcgi_next_upstream
      fastcgi_no_cache grpc_ignore_headers grpc_next_upstream grpc_ssl_protocols gzip_disable gzip_proxied
      gzip_types index memcached_next_upstream proxy_cache_bypass proxy_cache_methods proxy_cache_use_stale
      proxy_cache_valid proxy_ignore_headers proxy_next_upstream proxy_no_cache proxy_ssl_protocols resolver
      scgi_cache_bypass scgi_cache_methods scgi_cache_use_stale scgi_cache_valid scgi_ignore_headers
      scgi_next_upstream scgi_no_cache ssi_types sub_filter_types tunnel_next_upstream uwsgi_cache_bypass
      uwsgi_cache_methods uwsgi_cache_use_stale uwsgi_cache_valid uwsgi_ignore_headers uwsgi_next_upstream
      uwsgi_no_cache uwsgi_ssl_protocols valid_referers`,
    two: `
      auth_request_set fastcgi_buffers grpc_set_header grpc_ssl_conf_command gunzip_buffers gzip_buffers limit_conn
      output_buffers proxy_buffers proxy_set_header proxy_ssl_conf_command scgi_buffers sub_filter uwsgi_buffers
      uwsgi_ssl_conf_command`,
    twoOrThree: "fastcgi_param scgi_param uwsgi_param",
    twoOrMore: "try_files",
    block: "types",
    blockWithOneOrTwo: "location",
    blockWithOneOrMore: "if",
    switch: `
      absolute_redirect aio_write autoindex autoindex_exact_size autoindex_localtime chunked_transfer_encoding
      client_body_in_single_buffer create_full_put_path etag fastcgi_buffering fastcgi_cache_background_update
      fastcgi_cache_lock fastcgi_cache_revalidate fastcgi_force_ranges fastcgi_ignore_client_abort
      fastcgi_intercept_errors fastcgi_keep_conn fastcgi_pass_request_body fastcgi_pass_request_headers
      fastcgi_request_buffering fastcgi_socket_keepalive grpc_intercept_errors grpc_socket_keepalive
      grpc_ssl_server_name grpc_ssl_session_reuse grpc_ssl_verify gunzip gzip_no_buffer gzip_vary http2_push_preload
      limit_conn_dry_run limit_req_dry_run log_not_found log_subrequest memcached_socket_keepalive
      mirror_request_body mp4_start_key_frame msie_padding msie_refresh open_file_cache_errors
      open_file_cache_events port_in_redirect proxy_buffering proxy_cache_background_update proxy_cache_convert_head
      proxy_cache_lock proxy_cache_revalidate proxy_force_ranges proxy_ignore_client_abort proxy_intercept_errors
      proxy_pass_request_body proxy_pass_request_headers proxy_pass_trailers proxy_request_buffering
      proxy_socket_keepalive proxy_ssl_server_name proxy_ssl_session_reuse proxy_ssl_verify real_ip_recursive
      recursive_error_pages reset_timedout_connection scgi_buffering scgi_cache_background_update scgi_cache_lock
      scgi_cache_revalidate scgi_force_ranges scgi_ignore_client_abort scgi_intercept_errors scgi_pass_request_body
      scgi_pass_request_headers scgi_request_buffering scgi_socket_keepalive server_name_in_redirect
      ssi_ignore_recycled_buffers ssi_last_modified ssi_silent_errors sub_filter_last_modified sub_filter_once
      tcp_nodelay tcp_nopush tunnel_socket_keepalive uwsgi_buffering uwsgi_cache_lock uwsgi_cache_revalidate
      uwsgi_force_ranges uwsgi_ignore_client_abort uwsgi_intercept_errors uwsgi_pass_request_body
      uwsgi_pass_request_headers uwsgi_request_buffering uwsgi_socket_keepalive uwsgi_ssl_server_name
      uwsgi_ssl_session_reuse uwsgi_ssl_verify xml_external_entities`,
  },
  { places: ["server", "location", "limit_except"], one: "allow auth_basic auth_basic_user_file deny" },
  {
    places: ["server", "location", "location-if"],
    upToOne: "tunnel_pass",
    one: "add_header_inherit add_trailer_inherit charset limit_rate limit_rate_after post_action root source_charset",
    oneOrTwo: "expires",
    twoOrThree: "add_header add_trailer",
    twoOrMore: "error_page",
    switch: "gzip override_charset sendfile ssi",
  },
  { places: ["server", "location", "location-if", "limit_except"], oneOrMore: "access_log" },
  {
    places: ["server", "location", "server-if", "location-if"],
    noValue: "break",
    oneOrTwo: "return",
    two: "set",
    twoOrThree: "rewrite",
    switch: "rewrite_log uninitialized_variable_warn",
  },
  { places: ["server", "location", "server-if", "location-if", "limit_except"], one: "include" },
];

export const DIRECTIVES = new Map<string, Usage>();
for (const { places, ...names } of GROUPS) {
  for (const { key, kind, values } of SIGNATURES) {
    for (const name of words(names[key])) DIRECTIVES.set(name, { places, kind, values });
  }
}

/** nginx allows each of these directives only once in a block. The same holds for every on/off directive. */
export const SINGLE_DIRECTIVES = words(`
  root alias try_files expires default_type client_max_body_size charset auth_basic gzip_comp_level gzip_min_length
  keepalive_timeout server_tokens`);

/** These directives are valid only outside a server block, so web.nginx cannot use them. */
export const OUTER_DIRECTIVES = words(`
  accept_mutex accept_mutex_delay acceptex_read charset_map daemon debug_connection debug_points devpoll_changes
  devpoll_events env epoll_events errmsg eventport_events events fastcgi_cache_path geo hash http
  http2_recv_buffer_size iocp_threads ip_hash keepalive kqueue_changes kqueue_events least_conn least_time
  limit_conn_zone limit_req_zone load_module lock_file log_format mail map map_hash_bucket_size
  map_hash_max_size master_process multi_accept pcre_jit pid post_acceptex proxy_cache_path quic_bpf random
  scgi_cache_path server server_names_hash_bucket_size server_names_hash_max_size split_clients ssl_engine
  ssl_object_cache_inheritable sticky stream thread_pool timefmt timer_resolution upstream use user
  uwsgi_cache_path variables_hash_bucket_size variables_hash_max_size worker_aio_requests worker_connections
  worker_cpu_affinity worker_priority worker_processes worker_rlimit_core worker_rlimit_nofile
  worker_shutdown_timeout working_directory zone`);

const VARIABLES = words(`
  ancient_browser args binary_remote_addr body_bytes_sent bytes_sent connection connection_requests
  connection_time connections_active connections_reading connections_waiting connections_writing content_length
  content_type date_gmt date_local document_root document_uri fastcgi_path_info fastcgi_script_name
  grpc_internal_trailers gzip_ratio host hostname http2 http3 https invalid_referer is_args is_request_port
  limit_conn_status limit_rate limit_req_status modern_browser msec msie nginx_version pid pipe proxy_add_via
  proxy_add_x_forwarded_for proxy_host proxy_internal_body_length proxy_internal_chunked proxy_port
  proxy_protocol_addr proxy_protocol_port proxy_protocol_server_addr proxy_protocol_server_port query_string
  realip_remote_addr realip_remote_port realpath_root remote_addr remote_port remote_user request request_body
  request_body_file request_completion request_filename request_id request_length request_method request_port
  request_time request_uri scheme secure_link secure_link_expires server_addr server_name server_port
  server_protocol slice_range ssl_alpn_protocol ssl_cipher ssl_ciphers ssl_client_cert ssl_client_escaped_cert
  ssl_client_fingerprint ssl_client_i_dn ssl_client_i_dn_legacy ssl_client_raw_cert ssl_client_s_dn
  ssl_client_s_dn_legacy ssl_client_serial ssl_client_sigalg ssl_client_v_end ssl_client_v_remain
  ssl_client_v_start ssl_client_verify ssl_curve ssl_curves ssl_early_data ssl_ech_outer_server_name
  ssl_ech_status ssl_protocol ssl_server_name ssl_session_id ssl_session_reused ssl_sigalg ssl_sigalgs status
  tcpinfo_rcv_space tcpinfo_rtt tcpinfo_rttvar tcpinfo_snd_cwnd time_iso8601 time_local uid_got uid_reset
  uid_set upstream_addr upstream_bytes_received upstream_bytes_sent upstream_cache_etag
  upstream_cache_last_modified upstream_cache_status upstream_connect_time upstream_header_time
  upstream_response_length upstream_response_time upstream_status uri`);
const VARIABLE_PREFIXES = words(`
  arg_ cookie_ http_ proxy_protocol_tlv_ sent_http_ sent_trailer_ upstream_cookie_ upstream_http_
  upstream_trailer_`);

export function isBuiltInVariable(name: string): boolean {
  return VARIABLES.includes(name) || VARIABLE_PREFIXES.some((prefix) => name.startsWith(prefix));
}
