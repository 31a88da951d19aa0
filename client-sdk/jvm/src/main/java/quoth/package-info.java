/**
 * Private lookups, intersections and circuits, verified before they are decrypted. Start with
 * {@link quoth.Client}.
 */
package quoth;
